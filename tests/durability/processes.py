"""Real `harmony` processes, forked from one that has imported the large libraries, to start fast."""

import multiprocessing
import os
import signal
import threading
import time
import traceback

_LIBRARIES = [
    "harmony_assets.settings.workspace",
    "transformers.models.llama.modeling_llama",
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
    "dagster",
    "mlflow.store.tracking.sqlalchemy_store",
    "matplotlib.figure",
    "sklearn.cluster",
    "scipy.stats",
]
_TICK = 0.004
_WRITERS = {"_writing", "publish", "put", "append"}

# By the innermost frame of Harmony's own, in the order in which a pair goes through them.
STAGES = {
    "pass": ("models/hf/forward.py", "models/hf/scorer.py", "models/hf/causal.py"),
    "store": ("store/",),
    "clustering": ("method/",),
    "mlflow": ("tracking/",),
    "dagster": ("defs/",),
}


class Harmony:
    """One command in its own process group. `kill_at` is a stage, and the seconds in it before a kill -9."""

    def __init__(self, home, log, arguments, kill_at=None):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_LIBRARIES)
        self._log = log
        self._process = context.Process(
            target=_run, args=(str(home), str(log), [str(word) for word in arguments], kill_at)
        )
        self._process.start()

    def wait(self, seconds=600):
        self._process.join(seconds)
        if self._process.is_alive():
            os.killpg(self._process.pid, signal.SIGKILL)
            raise TimeoutError(self.output)
        return self._process.exitcode

    @property
    def output(self):
        return self._log.read_text()


def _run(home, log, arguments, kill_at):
    os.setsid()
    os.environ["HARMONY_HOME"] = home
    file = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    for stream in (1, 2):
        os.dup2(file, stream)

    from harmony_assets.cli.main import main
    from harmony_assets.pipeline import inference, session
    from harmony_assets.watch import queue

    inference.COMMIT_SECONDS = 0  # a tiny model's pass then has several shards, as a real one's does
    # A checkpoint that keeps dying would go last, and the run's subdomains would be frozen from another.
    queue._SUSPECT_STARTS = queue.MOST_STARTS
    run_job = session.run_job
    session.run_job = lambda *job, **options: os.write(2, b"a pass began\n") and run_job(*job, **options)
    if kill_at:
        _arm(*kill_at)
    main(arguments)


def _arm(stage, seconds):
    """Samples the stack by CPU time, so nothing is patched, and a busy machine does not move the kill."""
    spent, last = 0.0, time.process_time()

    def sample(_, frame):
        nonlocal spent, last
        now, (found, place) = time.process_time(), _whereabouts(frame)
        spent, last = spent + (now - last) * (found == stage), now
        if found == stage and spent >= seconds:
            signal.signal(signal.SIGPROF, signal.SIG_IGN)
            os.write(2, f"\nkilled in {place}\n".encode())
            # From a thread, so that it can land inside a library's call.
            threading.Timer(_TICK, os.killpg, (0, signal.SIGKILL)).start()

    signal.signal(signal.SIGPROF, sample)
    signal.siginterrupt(signal.SIGPROF, False)
    signal.setitimer(signal.ITIMER_PROF, _TICK, _TICK)


def _counts(path, functions):
    """Loading a model and reading the store take much of the time, and a kill there risks nothing."""
    return "load_scorer" not in functions and (not path.startswith("store/") or bool(functions & _WRITERS))


def _whereabouts(innermost):
    frames = [frame.f_code for frame, _ in traceback.walk_stack(innermost)]
    if any("importlib" in code.co_filename for code in frames):
        return None, None
    for code in frames:
        _, ours, path = code.co_filename.rpartition("/harmony_assets/")
        if ours:
            if not _counts(path, {code.co_name for code in frames}):
                return None, None
            stage = next((name for name, starts in STAGES.items() if path.startswith(starts)), None)
            return stage, f"{path} {code.co_name}"
    return None, None
