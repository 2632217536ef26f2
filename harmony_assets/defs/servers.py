"""The servers that `harmony up` starts, watches and stops."""

import contextlib
import http.client
import json
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from filelock import Timeout

from harmony_assets.defs.instance import LOCATION, clear_orphans
from harmony_assets.defs.runner import Runner
from harmony_assets.errors import HarmonyError
from harmony_assets.pipeline.session import Session
from harmony_assets.store.bulk import harmonies
from harmony_assets.tracking.client import artifact_root
from harmony_assets.tracking.links import without_password
from harmony_assets.tracking.runs import Tracker
from harmony_assets.tracking.view import view_address


class ProcessTree:
    """The processes that `harmony up` started, and theirs. They are recorded, as orphans cannot be traced.

    A process is known by its id and its start time together, so a reused id is never taken for it.
    """

    def __init__(self, record: Path) -> None:
        self._record = record
        self._members: set[psutil.Process] = set()
        with contextlib.suppress(OSError, ValueError, KeyError):
            written = json.loads(record.read_text())
            for pid, started in written["processes"] if written["owner"] == self._owner else ():
                with contextlib.suppress(psutil.Error):
                    if abs((process := psutil.Process(pid)).create_time() - started) < 0.01:
                        self._members.add(process)

    @property
    def _owner(self) -> str:
        """A copy of the workspace, or another machine that mounts it, has no claim on these processes."""
        return f"{socket.gethostname()}:{self._record}"

    def adopt(self, processes: Sequence[psutil.Process] = ()) -> None:
        """Add these and every member's descendants."""
        members = {process for process in (*self._members, *processes) if process.is_running()}
        for process in list(processes or members):
            with contextlib.suppress(psutil.Error):
                members.update(process.children(recursive=True))
        if members != self._members:
            self._members = members
            with contextlib.suppress(OSError, psutil.Error):
                listed = [(process.pid, process.create_time()) for process in members]
                self._record.write_text(json.dumps({"owner": self._owner, "processes": listed}))

    def kill(self) -> None:
        self.adopt()
        for process in self._members:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(self._members, timeout=3)
        self._members = set()
        self._record.unlink(missing_ok=True)


HOST = "127.0.0.1"
_START_SECONDS = 180
_STOP_SECONDS = 15


@dataclass
class _Server:
    name: str
    port: int
    health: str
    log: Path
    process: psutil.Popen

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            last = "\n".join(self.log.read_text(errors="replace").strip().splitlines()[-3:])
            raise HarmonyError(f"{self.name} stopped:\n{last}\nIts whole log is {self.log}.")

    def answers(self) -> bool:
        with contextlib.closing(http.client.HTTPConnection(HOST, self.port, timeout=5)) as connection:
            try:
                connection.request("GET", self.health)
                return connection.getresponse().status == 200
            except (OSError, http.client.HTTPException):
                return False


@dataclass
class Stack:
    """The running servers."""

    processes: ProcessTree
    addresses: dict[str, str] = field(default_factory=dict)
    servers: list[_Server] = field(default_factory=list)

    def wait(self) -> None:
        """Until Ctrl-C, or until a server dies."""
        while True:
            self.check()
            time.sleep(1)

    def check(self) -> None:
        self._trace()
        for server in self.servers:
            server.check_alive()

    def stop(self) -> None:
        self._trace()
        for server in self.servers:
            with contextlib.suppress(psutil.Error):
                server.process.terminate()
        with contextlib.suppress(KeyboardInterrupt):  # a second Ctrl-C ends the wait
            psutil.wait_procs([server.process for server in self.servers], _STOP_SECONDS)
        self.processes.kill()

    def _trace(self) -> None:
        self.processes.adopt([server.process for server in self.servers])


@contextlib.contextmanager
def running_stack(session: Session, dagster_port: int | None, mlflow_port: int | None) -> Iterator[Stack]:
    """Start Dagster and MLflow, yield once both answer, and stop them on the way out."""
    lock = session.store.lock("up")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise HarmonyError(
            "`harmony up` is already running on this workspace.\nUse that one, or stop it."
        ) from None
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and (name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    stack = Stack(ProcessTree(session.workspace.home / "store" / "servers.json"))
    try:
        stack.processes.kill()  # servers outlive a `harmony up` that was killed
        _start_dagster(session, stack, _port(dagster_port, 3000, "--dagster-port", avoid=mlflow_port))
        _start_mlflow(session, stack, mlflow_port)
        deadline = time.monotonic() + _START_SECONDS
        for server in stack.servers:
            while not server.answers():
                stack.check()
                if time.monotonic() > deadline:
                    raise HarmonyError(
                        f"{server.name} did not start in {_START_SECONDS} seconds.\nSee {server.log}."
                    )
                time.sleep(0.3)
        yield stack
    finally:
        stack.stop()
        lock.release()


def _start_dagster(session: Session, stack: Stack, port: int) -> None:
    with Runner(session) as runner:
        clear_orphans(session, runner.instance, stack_is_down=True)
    arguments = ["dagster", "dev", "--module-name", LOCATION]
    stack.servers.append(_spawn(session, "Dagster", port, "/server_info", arguments))
    stack.addresses["Dagster"] = f"http://{HOST}:{port}"


def _start_mlflow(session: Session, stack: Stack, asked_port: int | None) -> None:
    workspace = session.workspace
    root = artifact_root(workspace)
    if root is None:
        stack.addresses["MLflow"] = server = without_password(workspace.mlflow_uri)
        if server.startswith("http"):
            with contextlib.suppress(HarmonyError):  # the sensors start without it
                stack.addresses["MLflow"] = _results_view(session, server)
        return
    port = _port(asked_port, 5000, "--mlflow-port", avoid=stack.servers[0].port)
    address = _results_view(session, f"http://{HOST}:{port}")
    workspace.mlflow_address.write_text(f"http://{HOST}:{port}")
    arguments = [
        "mlflow",
        "server",
        "--workers",
        "1",
        "--default-artifact-root",
        root,
        "--no-serve-artifacts",
    ]
    settings = {
        "MLFLOW_BACKEND_STORE_URI": workspace.mlflow_uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    stack.servers.append(_spawn(session, "MLflow", port, "/health", arguments, settings))
    stack.addresses["MLflow"] = address


def _results_view(session: Session, server: str) -> str:
    """The address of the table of runs, which is given columns for all the workspace's benchmarks."""
    tracker = Tracker(session.workspace, session.config.mlflow.experiment)
    tracker.show(sorted({benchmark for _, benchmark in harmonies(session.store)}))
    return view_address(server, tracker.experiment_id)


def _spawn(
    session: Session,
    name: str,
    port: int,
    health: str,
    arguments: list[str],
    settings: dict[str, str] | None = None,
) -> _Server:
    log = session.workspace.logs / f"{name.lower()}.log"
    log.parent.mkdir(exist_ok=True)
    with log.open("wb") as output:
        process = psutil.Popen(
            [sys.executable, "-m", *arguments, "--host", HOST, "--port", str(port)],
            cwd=log.parent,  # Dagster imports from its working directory, and this one has no code
            env=session.workspace.environment() | (settings or {}),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    return _Server(name, port, health, log, process)


def _port(asked: int | None, first: int, option: str, avoid: int | None) -> int:
    for port in [asked] if asked else range(first, first + 100):
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((HOST, port))
            if port != avoid:
                return port
    raise HarmonyError(f"Port {asked or first} is in use.\nChoose another with {option}.")
