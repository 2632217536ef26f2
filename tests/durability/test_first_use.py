import subprocess
import sys
import time

import pytest

from harmony_assets.settings.workspace import Workspace
from harmony_assets.tracking.client import connect

_CONNECT = """
from harmony_assets.settings.workspace import Workspace
from harmony_assets.tracking.client import connect

connect(Workspace.find())
"""


@pytest.mark.slow
@pytest.mark.parametrize("size", [100_000, 300_000, 600_000])
def test_a_kill_while_mlflow_makes_its_tables_leaves_it_usable(size):
    workspace = Workspace.find()
    with subprocess.Popen([sys.executable, "-c", _CONNECT]) as process:
        files = [workspace.mlflow_folder / name for name in ("mlflow.db", "mlflow.draft")]
        while not any(file.exists() and file.stat().st_size > size for file in files):
            assert process.poll() is None
            time.sleep(0.001)
        process.kill()
    assert [experiment.name for experiment in connect(workspace).search_experiments()] == ["Default"]
