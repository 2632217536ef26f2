"""One line of lm-eval's samples as an item, in any of the layouts that lm-eval has had."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from harmony_assets.benchmarks.columns import vocabulary
from harmony_assets.benchmarks.columns.cells import literal
from harmony_assets.benchmarks.matching import LoggedItem
from harmony_assets.importers.cells import best, choice_place, letter_index, log_likelihoods
from harmony_assets.importers.documents import Json, as_text, field

_NO_METRIC = re.compile(r"doc|doc_id|target|arguments|(filtered_)?resps|filter|metrics|\w+_hash")


def requests(sample: Json) -> list[list[Any]]:
    """Each request's prompt, and its continuation or settings."""
    written = sample.get("arguments") or []
    if not isinstance(written, dict):
        return written
    return [[request.get("arg_0"), request.get("arg_1")] for request in written.values()]


def sample_item(
    sample: Json, item_id: str, group: str | None, lower_is_better: Collection[str]
) -> LoggedItem:
    """One line of samples, in any of lm-eval's layouts, as an item."""
    doc, asked = sample["doc"], requests(sample)
    names = sample.get("metrics") or [name for name in sample if not _NO_METRIC.fullmatch(name)]
    question = as_text(field(doc, vocabulary.QUESTION))
    item = LoggedItem(
        id=item_id,
        scores={name: None if name in lower_is_better else sample.get(name) for name in names},  # type: ignore[misc]
        group=group,
        question=question or _prompt(asked) or as_text(field(doc, vocabulary.QUESTION_IF_ALONE)),
        passage=as_text(field(doc, vocabulary.PASSAGE)) if question else "",
        choices=_listed_choices(doc),
    )
    if len(asked) > 1 and all(isinstance(request[1], str) for request in asked):
        return _chosen(item, sample, asked)
    return _written(item, sample, bool(asked) and isinstance(asked[0][1], str))


def _prompt(asked: list[list[Any]]) -> str:
    return as_text(_first(asked[0][0])) if asked else ""


def _first(value: Any) -> Any:
    return _first(value[0]) if isinstance(value, list) and value else value


def _listed_choices(doc: Json) -> tuple[str, ...]:
    listed = field(doc, ("choices", "options", "endings"))
    listed = listed.get("text") if isinstance(listed, dict) else listed
    return tuple(map(as_text, listed)) if isinstance(listed, list) else ()


def _targets(sample: Json) -> tuple[str, ...]:
    """The right answers. lm-eval writes a list of them as its text, which one answer may also look like.

    It is one answer if the item itself holds that text, or if Python would not write the list so.
    """
    target = sample.get("target")
    if isinstance(target, str) and target not in sample["doc"].values() and str(literal(target)) == target:
        target = literal(target) if target.startswith("[") and target != "[]" else target
    several = target if isinstance(target, list) else [target]
    # An answer of DROP's has several parts.
    texts = (
        ", ".join(map(as_text, one)) if isinstance(one, list | tuple) else as_text(one) for one in several
    )
    return tuple(dict.fromkeys(filter(None, texts)))


def _chosen(item: LoggedItem, sample: Json, asked: list[list[Any]]) -> LoggedItem:
    """Complete a multiple-choice item from its requests and their log-likelihoods."""
    half = len(asked) // 2
    if asked[0][0] and len(asked) % 2 == 0 and not any(request[0] for request in asked[half:]):
        asked = asked[:half]  # the rest ask each choice with no prompt, for acc_mutual_info
    endings = tuple(as_text(request[1]) for request in asked)
    values = log_likelihoods([_first(response) for response in sample["filtered_resps"][: len(asked)]])
    lettered = all(letter_index(ending) == at for at, ending in enumerate(endings))
    if len(set(endings)) == 1:  # the choices are in the prompts, as in Winogrande
        choices = tuple(
            filter(None, (as_text(sample["doc"].get(f"option{at + 1}")) for at in range(len(asked))))
        )
    else:
        choices = item.choices if lettered else endings
    targets = _targets(sample)
    possible = [int(target) for target in targets if target.isdecimal() and int(target) < len(asked)]
    possible += [at for at, ending in enumerate(endings) if ending in targets and len(set(endings)) > 1]
    if len(targets) > 1:  # several choices are right, so none is the key
        item, possible = replace(item, accepted=tuple(dict.fromkeys(endings[at] for at in possible))), []
    elif values and (right := sample.get("acc")) in (0, 1):  # a target such as "2" may be a place or a text
        top = values.index(max(values))
        possible = [top] if right else [at for at in possible if at != top]
        possible = possible or ([1 - top] if len(asked) == 2 else [])
    return replace(
        item,
        choices=choices if len(choices) == len(asked) else (),
        # The choice under acc_norm. It is replaced once the log's accuracy is known to be another.
        prediction=best(tuple(v / max(1, len(e)) for v, e in zip(values or (), endings, strict=False))),
        answer=possible[0] if possible else None,
        log_likelihoods=values if values and len(values) == len(asked) else None,
    )


def _written(item: LoggedItem, sample: Json, scored_by_likelihood: bool) -> LoggedItem:
    """Complete an item that has a single request: a generation, or the likelihood of one target."""
    targets = _targets(sample)
    if scored_by_likelihood:
        return replace(item, choices=(), accepted=targets)
    parsed = as_text(_first(sample.get("filtered_resps")))
    item = replace(
        item,
        response=as_text(_first(sample.get("resps"))),
        parsed=None if parsed == "[invalid]" else parsed,
    )
    answer = choice_place(targets[0], item.choices) if len(targets) == 1 else None
    if answer is None:
        return replace(item, choices=(), accepted=tuple(text.rpartition("#### ")[2] for text in targets))
    return replace(item, answer=answer, prediction=choice_place(parsed, item.choices))
