"""The assessment: scores and subdomains give a result, and the pair points to it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harmony_assets.benchmarks.answers import P_BYTE, PASS_AT, Mark
from harmony_assets.benchmarks.items import Item
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.method.arrays import Floats, Ints
from harmony_assets.method.divisions import why_untested
from harmony_assets.method.samples import stderr_floor
from harmony_assets.method.settings import METHOD_VERSION, StatisticsSettings
from harmony_assets.models.served.endpoint import is_served
from harmony_assets.pipeline.given_sets import BROADER_GROUPS
from harmony_assets.pipeline.plan import Plan
from harmony_assets.pipeline.served.fitting import how_it_differs
from harmony_assets.pipeline.session import Session
from harmony_assets.store import outbox, passes, results, subdomains
from harmony_assets.store.families import dependent_items, sampled_together
from harmony_assets.store.results import Outcome, ScoredPair
from harmony_assets.store.subdomains import SubdomainSet
from harmony_assets.tracking.links import delivery_target

_NEVER_EVEN = ("at_chance", "same_answer", "near_floor", "many_unscored")
_MOST_UNMARKED = 0.05  # of the items, beyond which a weakness could hide among them
_OF_THE_SUBDOMAINS = ("unstable", "approximate", "placed")


def compute_results(session: Session, plan: Plan) -> bool:
    """Store the pair's result on each of its subdomain sets. Returns whether any had to be computed."""
    store = session.store
    with store.reading():
        missing = [
            role
            for role, pointer in plan.pointers.items()
            if not results.has_result(store, pointer.result_id)
        ]
    if missing:
        _compute(session, plan, missing)
    return bool(missing)


def adopt_results(session: Session, plan: Plan) -> None:
    """Make the planned results the pair's current ones, and queue them for MLflow."""
    pair = plan.pair
    results.point(
        session.store, pair.model, pair.benchmark, plan.pointers, delivery_target(session.workspace)
    )


def has_results(session: Session, plan: Plan) -> bool:
    """Whether the planned results are the pair's current ones, Dagster knows it, and MLflow will."""
    model, benchmark, pointers = plan.pair.model, plan.pair.benchmark, plan.pointers
    delivery = outbox.Delivery(
        delivery_target(session.workspace), model, benchmark, pointers["main"].result_id
    )
    with session.store.reading():
        announced = results.announced_pointers(session.store, model, benchmark)
        return announced == pointers and outbox.is_enqueued(session.store, delivery)


def assess_on(session: Session, pair: ScoredPair, items: Sequence[Item], subdomain_set: SubdomainSet) -> str:
    """The id of a result of the pair's stored scores on other subdomains, under the same settings."""
    store, result_id = session.store, content_id(pair.result_id, subdomain_set.id, METHOD_VERSION)
    if not results.has_result(store, result_id):
        own = results.load_outcome(store, pair.result_id)
        outcome = replace(
            own,
            flags={name: sentence for name, sentence in own.flags.items() if name not in _OF_THE_SUBDOMAINS},
            settings={"statistics": own.settings["statistics"]},
            method_version=METHOD_VERSION,
        )
        scores = _values(passes.marks(store, pair.pass_id)[pair.metric])
        subdomains.save_subdomain_set(store, subdomain_set)
        _save(session, result_id, outcome, scores, subdomain_set, dependent_items(items, subdomain_set))
    return result_id


def _compute(session: Session, plan: Plan, roles: list[str]) -> None:
    store = session.store
    with store.reading():
        marks, record = passes.marks(store, plan.scores.id), passes.find_pass(store, plan.scores.id)
        outputs = passes.summarise_outputs(store, plan.scores.id)
        sets = {role: subdomains.load_subdomain_set(store, set_id) for role, set_id in plan.sets.items()}
    ready = {role: subdomain_set for role, subdomain_set in sets.items() if subdomain_set}
    if record is None or record.items_done < len(plan.items) or len(ready) < len(sets):
        raise HarmonyError(
            f"The scores or the subdomains of {plan.pair} are missing or out of date.\n"
            "Materialize the assets above harmony_scores too."
        )
    outcome = _outcome(plan, marks, outputs, record.fallback_reason)
    families = dependent_items(plan.items, ready["main"])
    for role in roles:
        scores = _values(marks[plan.metric])
        _save(session, plan.pointers[role].result_id, outcome, scores, ready[role], families)


def _save(
    session: Session,
    result_id: str,
    outcome: Outcome,
    scores: Floats,
    subdomain_set: SubdomainSet,
    families: Ints,
) -> None:
    """Work out Harmony and its statistics on one subdomain set, and store the result."""
    from harmony_assets.method.assessment import assess

    harmony = subdomain_set.absent_reason or assess(
        scores,
        np.array([member.subdomain for member in subdomain_set.members]),
        StatisticsSettings(**outcome.settings["statistics"]),
        families=families,
        refits=list(np.array([member.refits for member in subdomain_set.members], dtype=int).T),
        caveats=[outcome.flags[flag] for flag in _NEVER_EVEN if flag in outcome.flags],
    )
    flags = _stability_flag(subdomain_set) | _approximation_flag(subdomain_set) | _growth_flag(subdomain_set)
    flagged = replace(outcome, flags=outcome.flags | flags)
    results.save_result(session.store, result_id, subdomain_set.id, flagged, harmony)


def _outcome(
    plan: Plan, marks: dict[str, list[Mark]], outputs: passes.OutputSummary, fallback: str | None
) -> Outcome:
    """What all of a pair's results share: the accuracy, its errors, and the caveats."""
    from harmony_assets.method.stats import numbered, standard_error
    from harmony_assets.method.verdict import find_caveats

    benchmark, items = plan.benchmark, plan.items
    if plan.metric not in marks:  # a function's metrics are known only once it has run
        raise HarmonyError(f"{plan.pair} has no {plan.metric}.\nGive --metric one of {', '.join(marks)}.")
    accuracy, measured = _values(marks[plan.accuracy]), marks[plan.metric]
    clusters = sampled_together(items)
    chance = (
        np.array([1 / len(item.choices) for item in items]) if all(item.choices for item in items) else None
    )
    predictions, answers = [mark.prediction for mark in measured], [item.answer for item in items]
    level = None if plan.metric.startswith((P_BYTE, PASS_AT.format(""))) else chance  # guessing gets others
    flags = find_caveats(
        _values(measured), level, predictions, answers, clusters, plan.config.statistics.material_spread
    )
    stderr, floor = standard_error(accuracy, clusters), None
    if stderr is not None and outputs.sampling_variance is not None:
        floor = stderr_floor(stderr, outputs.sampling_variance, len(items))
    ties = sum(mark.tied for mark in marks[plan.accuracy])
    untested = "groups" in plan.sets and why_untested(Counter(item.group for item in items).values())
    sentences = {
        "untested_groups": untested and f"{untested} {BROADER_GROUPS}",
        "truncated": outputs.truncated
        and f"{outputs.truncated:,} of {len(items):,} prompts were too long, and were cut from the left.",
        "cut_off": outputs.cut_off
        and f"{outputs.cut_off:,} of {outputs.responses:,} responses are cut off before their end. "
        + (
            "The run had too low a limit on tokens." if plan.imported else "--max-new-tokens gives more room."
        ),
        "unparsed": outputs.unparsed
        and f"No answer could be read from {outputs.unparsed:,} of {outputs.responses:,} responses. "
        "They score 0.",
        **_failure_flags(plan, outputs, accuracy),
        "served": _served_flag(plan),
        "sampled": _sampling_flag(plan, stderr, floor),
        "bits_per_byte": plan.metric == P_BYTE
        and "A score is the probability that the model gives each byte of the right answer: "
        "50% is 1 bit per byte, and 25% is 2.",
        "skipped_rows": benchmark.skipped and f"Bad rows left out of the file: {len(benchmark.skipped):,}.",
        "plain_pass": fallback and f"The slower, plain pass was used: {fallback.rstrip('.')}.",
    }
    flags |= {name: str(sentence) for name, sentence in sentences.items() if sentence} | plan.flags
    return Outcome(
        pass_id=plan.scores.id,
        metric=plan.metric,
        accuracy_metric=plan.accuracy,
        n=len(items),
        accuracy=float(accuracy.mean()),
        stderr=stderr,
        stderr_floor=floor,
        group_stderr=standard_error(accuracy, numbered([item.group for item in items])),
        metrics={name: float(_values(column).mean()) for name, column in marks.items()},
        chance=None if chance is None else float(chance.mean()),
        ties=ties,
        truncated=outputs.truncated,
        unparsed=outputs.unparsed,
        cut_off=outputs.cut_off,
        flags=flags,
        settings=plan.settings,
        method_version=METHOD_VERSION,
    )


def _failure_flags(plan: Plan, outputs: passes.OutputSummary, accuracy: Floats) -> dict[str, object]:
    """What a server or a scorer failed on, and how much that could matter."""
    if not (outputs.unmarked or outputs.unanswered):
        return {}
    whole, written = len(plan.benchmark.items), outputs.responses + outputs.unmarked
    lost, earned = whole - len(accuracy), accuracy.sum()
    bounds = f" With every item, the score could be {earned / whole:.1%} to {(earned + lost) / whole:.1%}."
    return {
        "failed_requests": outputs.unanswered
        and f"{outputs.unanswered:,} of {outputs.unanswered + written:,} requests failed or were refused, "
        f"and are left out.{bounds if lost else ''} The view failed_requests says why.",
        "failed_judgments": outputs.unmarked
        and f"The scorer failed on {outputs.unmarked:,} of {written:,} responses, which are left out."
        f"{bounds if lost else ''} The view failed_judgments says why.",
        "many_unscored": lost > _MOST_UNMARKED * whole
        and f"{lost / whole:.0%} of the items have no score, and a weakness could lie among them.",
    }


def _served_flag(plan: Plan) -> str | None:
    if plan.imported or not is_served(plan.own.model.source):
        return None
    unpinned = "With no --revision, new weights under its name are noticed only if the server shows them."
    differences = how_it_differs(plan.asked.protocol, plan.benchmark.protocol)
    return f"{differences} {'' if plan.own.model.revision else unpinned}".strip()


def _sampling_flag(plan: Plan, stderr: float | None, floor: float | None) -> str | None:
    """What more samples would do to the standard error."""
    if stderr and floor is not None:
        return (
            f"Sampling accounts for about {1 - (floor / stderr) ** 2:.0%} of the accuracy's variance. "
            f"Endless samples would take its error from ± {100 * stderr:.1f} to about ± {100 * floor:.1f}; "
            "only more items remove the rest."
        )
    generation = plan.asked.protocol.generation
    if generation and generation.sampling and plan.benchmark.protocol.samples == 1 and not plan.imported:
        return "Each item has one sample. With --samples 2 or more, Harmony says how much noise that adds."
    return None


def _stability_flag(subdomain_set: SubdomainSet) -> dict[str, str]:
    if subdomain_set.stability is None:
        return {}
    from harmony_assets.method.clustering import STABLE

    if subdomain_set.stability >= STABLE:
        return {}
    return {
        "unstable": f"The subdomains change when a tenth of the items is dropped "
        f"(stability {subdomain_set.stability:.2f}, under {STABLE}), so take their borders and H as rough."
    }


def _approximation_flag(subdomain_set: SubdomainSet) -> dict[str, str]:
    sentence = (
        "The subdomains are approximate, as there are more items than graph.exact_items. "
        "Every item's score counts."
    )
    return {"approximate": sentence} if subdomain_set.approximate else {}


def _growth_flag(subdomain_set: SubdomainSet) -> dict[str, str]:
    if not (growth := subdomain_set.growth):
        return {}
    sentence = (
        f"Items that are new since the subdomains were frozen, and were placed in them: {growth.placed:,}."
    )
    if growth.unfamiliar:
        sentence += (
            f" Of those, unlike any frozen item: {growth.unfamiliar:,}. If that is many, freeze a new set."
        )
    return {"placed": sentence}


def _values(marks: Sequence[Mark]) -> Floats:
    return np.array([mark.value for mark in marks])
