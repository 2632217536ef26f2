"""Real servers on loopback, for the tests that need them."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import requests

HARMONY = [sys.executable, "-m", "harmony_assets"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.5)
    return value


def alive(processes):
    return [
        process for process in processes if process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    ]


@contextmanager
def harmony_up(home):
    """Yields the process, and the addresses that it printed."""
    command = [*HARMONY, "up", "--dagster-port", str(free_port()), "--mlflow-port", str(free_port())]
    environment = os.environ | {"HARMONY_HOME": str(home)}
    with psutil.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            dagster, mlflow = (re.search(r"http\S+", process.stdout.readline())[0] for _ in range(2))
            yield process, dagster, mlflow
        finally:
            if process.poll() is None:
                process.send_signal(signal.SIGINT)
                process.wait(60)


@contextmanager
def mlflow_server(folder, port=None):
    """Yields the address of a server that keeps its store in `folder`, and serves artifacts over HTTP."""
    folder.mkdir(parents=True, exist_ok=True)
    port = port or free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1", "--host", "127.0.0.1"]
    command += ["--port", str(port), "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    command += ["--artifacts-destination", str(folder / "artifacts")]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    address = f"http://127.0.0.1:{port}"

    def answers():
        assert process.poll() is None, (folder / "log").read_text()
        with suppress(requests.RequestException):
            return requests.get(f"{address}/health", timeout=5).ok

    with (folder / "log").open("w") as log:
        process = psutil.Popen(command, env=environment, cwd=folder, stdout=log, stderr=log)
    try:
        wait_for(answers)
        yield address
    finally:
        family = [process, *process.children(recursive=True)] if process.poll() is None else []
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        wait_for(lambda: not alive(family))
