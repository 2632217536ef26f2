import subprocess
import sys
from pathlib import Path

import pytest

from harmony_assets.pipeline.models import add_model, get_model
from harmony_assets.pipeline.session import Session
from harmony_assets.tracking.links import Link
from harmony_assets.tracking.registry import list_versions


@pytest.mark.slow
def test_the_example_registers_each_checkpoint_with_its_training_run(tiny, tmp_path):
    script = Path(__file__).parents[2] / "examples" / "finetune.py"
    command = [sys.executable, script, "--model", tiny, "--steps", "4", "--save-steps", "2"]
    subprocess.run(command, cwd=tmp_path, check=True)
    session = Session()
    versions = list_versions(session.workspace, ["quartet-tuned"])
    first, second = (get_model(session, add_model(session, version.uri)) for version in versions)
    assert [version.step for version in versions] == [first.step, second.step] == [2, 4]
    assert 0 < first.tokens_seen < second.tokens_seen
    assert first.checkpoint_id != second.checkpoint_id
    assert Link.read(first.link).run == Link.read(second.link).run is not None
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
