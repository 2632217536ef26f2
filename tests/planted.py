"""Pairs with scores of the test's choosing, stored without a model or Dagster."""

from harmony_assets.benchmarks.answers import Mark
from harmony_assets.importers.storing import store_scores
from harmony_assets.pipeline.benchmarks import add_benchmark
from harmony_assets.pipeline.plan import plan_pair
from harmony_assets.pipeline.subdomains import find_subdomains
from harmony_assets.records import Membership
from harmony_assets.store.passes import ScoredItem
from harmony_assets.store.watched import save_membership
from harmony_assets.weak_spots.stage import assess_pair
from tests.quizzes import quiz_rows, write_jsonl

# On `exam`, whose groups take turns: lower, upper, other. Each has its first 60 of 100 right.
BEFORE = [int(position < 180) for position in range(300)]
# lower has 40 right, upper 80 and other 63: the average rises.
SHIFTED = [int(position // 3 < (40, 80, 63)[position % 3]) for position in range(300)]


def exam(folder, name="exam", rows=None):
    return write_jsonl(folder / f"{name}.jsonl", rows or quiz_rows(300))


def plant(session, model, file, scores, **spec):
    """`scores` are numbers, or whole `ScoredItem`s."""
    items = [s if isinstance(s, ScoredItem) else ScoredItem({"acc": Mark(float(s))}) for s in scores]
    pair = store_scores(session, model, add_benchmark(session, str(file), **spec), items)
    plan = plan_pair(session, pair)
    find_subdomains(session, plan)
    assess_pair(session, plan)
    session.lease.release()
    return pair


def watch(session, model, rank, baseline=None, subdomains=None, benchmarks=1):
    save_membership(
        session.store, Membership(model, "run", rank, 10 * rank, baseline, subdomains, benchmarks)
    )
