import datasets
import pytest
from huggingface_hub import constants


@pytest.fixture(autouse=True)
def _offline(monkeypatch, tmp_path, tmp_path_factory):
    """Nothing is downloaded, and the developer's caches stay as they are."""
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path_factory.getbasetemp() / "assets"))
