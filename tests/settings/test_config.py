from pathlib import Path

import pytest

from harmony_assets.benchmarks.catalog import CATALOG, PACKAGED
from harmony_assets.errors import HarmonyError
from harmony_assets.settings.config import load_config, read_study_file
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
        ('[model]\nprecision = "fp8"', "model.precision cannot be 'fp8'.\n.*'bf16' or 'fp16'"),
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


def read(tmp_path, text):
    (tmp_path / "study.toml").write_text(text)
    return read_study_file(tmp_path / "study.toml")


@pytest.mark.parametrize("size", ['"1.5B"', '"1500 m"', "1.5e9", "1_500_000_000", '"1,500,000,000"'])
def test_a_size_is_read_as_people_write_it_and_the_name_stays(tmp_path, size):
    found = read(tmp_path, f'[models."My-Model-1.5"]\nParameters = {size}')
    assert found.models["My-Model-1.5"].parameters == 1_500_000_000


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[models.a]\nparameters = 70", "Give the unit"),
        ('[models.a]\nparameters = "1,500B"', "models.a.parameters cannot be"),
        ('[models.a]\nparameters = "8x7B"', "models.a.parameters cannot be"),
        ("[models.a]\nstep = -1", "models.a.step cannot be"),
        ('[models.a]\nsize = "7B"', "keys are family, parameters"),
        ('[models.Qwen1.5-7B]\nfamily = "Q"', "stands in quotes"),
        ("[study]\nmodel = []", "Did you mean study.models"),
        ("[statistics]\nbandwidth = 0.2", "Move that table"),
    ],
)
def test_a_fault_is_named_with_its_way_out(tmp_path, text, said):
    with pytest.raises(HarmonyError, match=said):
        read(tmp_path, text)


def test_only_the_model_settings_that_a_file_gives_override_the_workspaces(tmp_path):
    assert read(tmp_path, '[model]\nprecision = "BF16"').overrides == {"model.precision": "bf16"}


@pytest.mark.parametrize("name", ["study-small.toml", "study-paper.toml"])
def test_the_examples_name_known_benchmarks_and_validate_their_own_pairs(name):
    study = read_study_file(Path(__file__).parents[2] / "examples" / name).study
    assert {text.split(".")[0] for text in study.benchmarks} <= {*CATALOG, *PACKAGED}
    assert study.validations
    assert all(one.model in study.models and one.benchmark in study.benchmarks for one in study.validations)
