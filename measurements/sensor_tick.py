"""Times a tick of the registry sensor over many versions that are already known.

python -m measurements.sensor_tick --versions 1000 [--server]
"""

import argparse
import os
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import dagster as dg

from harmony_assets.defs.instance import open_instance
from harmony_assets.defs.location import defs
from harmony_assets.pipeline.session import Session
from harmony_assets.store import watched
from harmony_assets.tracking.client import connect
from harmony_assets.watch.queue import tick
from tests.servers import mlflow_server


def main(versions: int, server: bool) -> None:
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["HARMONY_HOME"] = str(home)
        (home / "harmony.toml").write_text(
            '[watch]\nmodels = ["m"]\nbenchmarks = ["quartet", "quartet.n100"]'
        )
        if server:
            os.environ["MLFLOW_TRACKING_URI"] = stack.enter_context(mlflow_server(home / "server"))
        session = Session()
        client = connect(session.workspace)
        client.create_registered_model("m")
        for _ in range(versions):
            client.create_model_version("m", "hf://distilbert/distilgpt2", await_creation_for=0)
        watched.save(session.store, [replace(entry, state="done") for entry in tick(session).entries])

        instance = stack.enter_context(open_instance(session.workspace))
        sensor, repository = defs.resolve_sensor_def("watch_registry"), defs.get_repository_def()
        for new in (False, False, True):
            if new:
                client.delete_model_version("m", "5")
                client.create_model_version("m", "hf://distilbert/distilgpt2", await_creation_for=0)
            began = time.perf_counter()
            context = dg.build_sensor_context(
                instance=instance, repository_def=repository, resources=defs.resources
            )
            requested = [
                request.tags["harmony/checkpoint"] for request in sensor.evaluate_tick(context).run_requests
            ]
            print(f"{time.perf_counter() - began:.2f} s, requested {requested}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--versions", type=int, default=1000)
    parser.add_argument("--server", action="store_true", help="through a real mlflow server, not SQLite")
    main(**vars(parser.parse_args()))
