"""Real servers on loopback, for the tests that need them."""

import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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
def mlflow_server(folder, port=None, admin_password=None):
    """Yields the address of a server that keeps its store in `folder`, and serves artifacts over HTTP.

    With `admin_password` it has basic auth, under which all may read and only an owner may write.
    """
    folder.mkdir(parents=True, exist_ok=True)
    port = port or free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1", "--host", "127.0.0.1"]
    command += ["--port", str(port), "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    command += ["--artifacts-destination", str(folder / "artifacts")]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    address = f"http://127.0.0.1:{port}"
    if admin_password:
        command += ["--app-name", "basic-auth"]
        # MLflow's defaults, but for the cache: without it, each request pays for a hash of the password.
        (folder / "auth.ini").write_text(
            f"[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///{folder}/auth.db\n"
            f"admin_username = admin\nadmin_password = {admin_password}\nauth_cache_ttl_seconds = 600\n"
        )
        environment["MLFLOW_AUTH_CONFIG_PATH"] = str(folder / "auth.ini")
        environment["MLFLOW_FLASK_SERVER_SECRET_KEY"] = secrets.token_hex()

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


@contextmanager
def stand_in(answer):
    """Yields the address of a server that asks `answer(method, path, headers, body)` for each reply.

    A reply is a status and a body. With None, the connection is closed without one.
    """

    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if reply := answer(self.command, self.path, self.headers, body):
                self.send_response(reply[0])
                self.send_header("Content-Length", str(len(reply[1])))
                self.end_headers()
                self.wfile.write(reply[1])

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = reply

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
