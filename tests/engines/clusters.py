"""A real `dask scheduler` and `dask worker` processes, on loopback."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from tests.servers import free_port


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return outcome


class LocalCluster:
    def __init__(self, folder, protocol="tcp"):
        port = free_port()
        self.folder, self.protocol, self.address = folder, protocol, f"{protocol}://127.0.0.1:{port}"
        self.workers, self._processes = {}, []
        folder.mkdir(exist_ok=True)
        self.scheduler = self._start("scheduler", "scheduler", "--port", str(port))
        until(lambda: "Scheduler at" in self.log("scheduler"))

    def add_workers(self, *names, threads=1):
        for name in names:
            options = "--name", name, "--nthreads", str(threads), "--memory-limit", "0", "--no-nanny"
            place = "--local-directory", str(self.folder)
            self.workers[name] = self._start(name, "worker", self.address, *options, *place)
        until(lambda: all("Registered to" in self.log(name) for name in names))
        return self

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def client(self):
        from distributed import Client

        return Client(self.address, set_as_default=False)

    def _start(self, name, *arguments):
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-m", "dask", *arguments, *local, "--protocol", self.protocol]
        environment = os.environ | {
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
            "PYTHONPATH": str(Path(__file__).parents[2]),  # for `dawdle`
        }
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, env=environment, cwd=self.folder)
        self._processes.append(process)
        return process

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.send_signal(signal.SIGKILL)
            process.wait()


def tasks_run(client):
    """By worker, since it started."""
    return Counter(client.run(lambda dask_worker: dask_worker.state.executed_count))


def dawdle(scorer, prompts):
    """A task that tells where and when it ran, and how many the loaded model had served."""
    began, scorer.served = time.time(), getattr(scorer, "served", 0) + 1
    time.sleep(0.1)
    yield os.getpid(), began, time.time(), scorer.served


def pretend_to_have_a_gpu(pretending):
    """Make a worker say that its device has bf16, or stop."""
    from harmony_assets.models.hf import Transformers

    Transformers.honest = getattr(Transformers, "honest", Transformers.precisions)
    Transformers.precisions = (lambda _: ["fp32", "bf16"]) if pretending else Transformers.honest
