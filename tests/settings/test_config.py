import pytest

from harmony_assets.errors import HarmonyError
from harmony_assets.settings.config import load_config
from harmony_assets.settings.workspace import Workspace


def config(tmp_path, text, **overrides):
    (tmp_path / "harmony.toml").write_text(text, "utf-8")
    return load_config(tmp_path / "harmony.toml", overrides)


def test_an_option_wins_over_the_file_and_none_does_not(tmp_path):
    loaded = config(
        tmp_path,
        "\ufeff[statistics]\nbandwidth = 0.2\nseed = 3",
        **{"statistics.seed": 5, "statistics.bandwidth": None},
    )
    assert (loaded.statistics.bandwidth, loaded.statistics.seed) == (0.2, 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "[statistics]\nbandwith = 0.2",
            "no setting statistics.bandwith.\nDid you mean statistics.bandwidth",
        ),
        ("bandwidth = 0.2", "Did you mean statistics.bandwidth"),
        ("[modle]", "Did you mean model"),
        ("[statistics]\nbandwidth = 0", "statistics.bandwidth is 0.0"),
        ("[statistics]\nbandwidth = nan", "statistics.bandwidth is nan"),
        ('[model]\nprecision = "fp16"', "model.precision cannot be 'fp16'.\n.*'fp32' or 'bf16'"),
        ("\n[model", "cannot be read"),
    ],
)
def test_a_wrong_setting_is_named_with_its_file(tmp_path, text, message):
    with pytest.raises(HarmonyError, match=f"(?s)harmony.toml.*{message}"):
        config(tmp_path, text)


def test_the_workspace_does_not_depend_on_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.delenv("HARMONY_HOME")
    before = Workspace.find()
    monkeypatch.chdir(tmp_path)
    assert Workspace.find() == before
    assert before.dagster_home == before.home.parent / "dagster_home"
