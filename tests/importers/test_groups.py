import pytest

from harmony_assets.errors import HarmonyError
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.reading import read_logs
from tests.importers.harness_logs import helm_run, lighteval_run, lm_eval_run

DOCS = [
    {"kinds": ["a", "b"], "one": ["x"], "meta": {"area": "law"}, "rare": "yes", "empty": None},
    {"kinds": ["a"], "one": ["y"], "meta": {"area": "art"}, "empty": ""},
]


def groups(path, column):
    (log,) = read_logs(path, LogOptions(group_column=column))
    return [item.group for item in log.items]


@pytest.mark.parametrize(
    ("column", "wanted"), [("one", ["x", "y"]), ("meta.area", ["law", "art"]), ("rare", ["yes", None])]
)
def test_a_group_may_be_nested_in_a_list_of_one_or_missing_for_some(tmp_path, column, wanted):
    assert groups(lm_eval_run(tmp_path, "pretrained=m", docs=DOCS), column) == wanted


@pytest.mark.parametrize(
    ("column", "way_out"),
    [("kinds", "--tag-column kinds"), ("meta", "meta.area"), ("empty", "question, rare"), ("nope", "rare")],
)
def test_a_field_that_gives_no_groups_is_refused(tmp_path, column, way_out):
    with pytest.raises(HarmonyError, match=way_out):
        groups(lm_eval_run(tmp_path, "pretrained=m", docs=DOCS), column)


def test_lighteval_and_helm_use_or_refuse_the_group_column(tmp_path):
    assert groups(lighteval_run(tmp_path / "light"), "level") == ["L0", "L1"]
    with pytest.raises(HarmonyError, match="Leave --group-column out"):
        groups(helm_run(tmp_path, "gsm"), "level")
