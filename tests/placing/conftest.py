import shutil

import pytest

from harmony_assets.pipeline.session import Session
from tests.placing.exams import planted_exam


@pytest.fixture(scope="package")
def _planted_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("placing")
    planted_exam(Session(folder / "home"), folder)
    return folder


@pytest.fixture
def session(_planted_once, tmp_path):
    """A workspace in which `model` gets a fifth of law right on `exam`, and nine tenths of the rest."""
    shutil.copytree(_planted_once / "home", tmp_path / "home")
    return Session()
