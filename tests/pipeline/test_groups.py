import pytest

from harmony_assets import compare, results, score
from tests.quizzes import quiz_rows, write_jsonl


def test_the_datas_groups_can_stand_for_the_subdomains(home, tiny, quiz, loads):
    (own,), (grouped,) = results(), score(tiny, quiz, subdomains="groups")
    assert (grouped.benchmark, grouped.subdomain_source, loads) == ("quiz.on-groups", "groups", [])
    assert grouped.harmony == pytest.approx(own.by_group.harmony)
    (part,) = compare(tiny, tiny, "quiz", subdomains="groups").benchmarks
    assert {change.name for change in part.subdomains} == {"lower", "upper", "other"}


def test_a_benchmark_without_groups_is_not_compared_on_them(home, tiny, tmp_path):
    rows = [row | {"group": None} for row in quiz_rows(6)]
    score(tiny, write_jsonl(tmp_path / "flat.jsonl", rows))
    assert "fewer than two groups" in compare(tiny, tiny, "flat", subdomains="groups").problems["flat"]
