"""A pair whose subdomains are given needs no distributions. They are made when something does need them."""

import numpy as np
import pytest

from harmony_assets import score
from harmony_assets.engines import jobs

TOP_TOKENS = "SELECT item_id, rank, token, probability FROM top_tokens WHERE benchmark = 'quiz' ORDER BY ALL"


@pytest.fixture
def asked(monkeypatch):
    """For each range of items that a model ran, whether distributions were asked of it."""
    seen, measured = [], jobs._measured

    def noting(model, prompts, *, distributions):
        seen.append(distributions)
        return measured(model, prompts, distributions=distributions)

    monkeypatch.setattr(jobs, "_measured", noting)
    return seen


@pytest.mark.parametrize("given", ["groups", "frozen", "ngrams"])
def test_given_subdomains_take_the_same_scores_and_no_distributions(
    home, tiny, quiz, cli, sql, asked, tmp_path, monkeypatch, given
):
    query = "SELECT log_likelihoods FROM item_results ORDER BY position"
    expected, file = sql(query), tmp_path / "set.json"
    assert cli("freeze", "kept", "-m", "tiny", "-b", "quiz", "-o", file).code == 0
    monkeypatch.setenv("HARMONY_HOME", str(fresh := tmp_path / "fresh"))
    options = (
        {"similarity": given} if given == "ngrams" else {"subdomains": file if given == "frozen" else given}
    )
    (result,) = score(tiny, quiz, **options)
    assert asked == [False]
    assert result.harmony is not None
    shards = "cache/distributions/owner=[!n]*/*.parquet"
    assert (len(list(home.glob(shards))), len(list(fresh.glob(shards)))) == (1, 0)
    np.testing.assert_allclose(
        *([row["log_likelihoods"] for row in rows] for rows in (sql(query), expected)), atol=1e-4
    )


def test_own_subdomains_later_are_those_of_a_first_scoring(
    home, tiny, quiz, sql, asked, tmp_path, monkeypatch
):
    subdomains = "SELECT subdomain FROM item_results WHERE benchmark = 'quiz' ORDER BY position"
    expected = (
        sql(TOP_TOKENS),
        sql(subdomains),
        sql("SELECT probabilities FROM distributions ORDER BY item_id"),
    )
    monkeypatch.setenv("HARMONY_HOME", str(tmp_path / "fresh"))
    (on_groups,) = score(tiny, quiz, subdomains="groups")
    assert sql("FROM top_tokens") == []
    (own,) = score(tiny, quiz)
    assert asked == [False, True]
    assert own.accuracy == on_groups.accuracy
    query = "SELECT probabilities FROM distributions WHERE benchmark = 'quiz' ORDER BY item_id"
    assert (sql(TOP_TOKENS), sql(subdomains), sql(query)) == expected
    assert len(expected[0]) >= 90
