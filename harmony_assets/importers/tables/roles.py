"""Which column of a table of results plays which part."""

import re
from collections.abc import Collection, Iterable

from harmony_assets.benchmarks.columns import vocabulary
from harmony_assets.benchmarks.columns.cells import literal
from harmony_assets.benchmarks.columns.tags import is_well_known, named_columns
from harmony_assets.errors import HarmonyError
from harmony_assets.importers import cells
from harmony_assets.importers.logs import metric_name
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.tables.columns import Columns
from harmony_assets.tabular.grid import UNNAMED
from harmony_assets.tabular.table import holds_lists, is_blank, plain
from harmony_assets.text import some

Roles = dict[str, str]  # the column of each part

_USUAL = {  # as `plain` writes them; the first wins
    "model": "model modelname modelid checkpoint llm system",
    "id": "item itemid questionid qid docid sampleid instanceid exampleid problemid taskid id uid uuid"
    " row index idx",
    "benchmark": "benchmark dataset",
    "protocol": "protocol",
    "group": " ".join(vocabulary.GROUP) + " subtask subset",
    "family": "family",
    "question": "question questiontext text problem query prompt input",
    "choices": "choices options",
    "answer": "gold answerkey goldanswer correctanswer groundtruth target answer label reference",
    "prediction": "prediction pred predicted predictedanswer modelanswer",
    "response": "response output completion generation",
    "log_likelihoods": "loglikelihoods logprobs lls",
}
# Looked for only where the usual names give no items or no scores, so that stored items keep their ids.
_FURTHER = {
    "id": "promptid testid caseid",
    "benchmark": "evaluationname benchmarkname datasetname",
    "question": "originprompt instruction messages",
    "answer": "ideal expected expectedanswer expectedoutput gt goldlabel truelabel ytrue references",
    "prediction": "extractedanswer extractedprediction extractedvalue parsedanswer predictedlabel predlabel"
    " modelprediction ypred predictions",
    "response": "modeloutput modelresponse generatedtext",
}
RATIONALE = (
    "rationale judgerationale judgereasoning judgereason judgeexplanation judgment judgement critique"
    " justification feedback reason explanation"
)
SAMPLE = "sample sampleidx sampleindex sampleid samplenumber epoch trial repeat repetition rep attempt seed"
METRIC = "metric metricname scorer evaluationresultid"
SCORES = ("score", "correct", "iscorrect", "correctness", "passed", "success", "acc", "accuracy")
METRICS = ("accnorm", "accbytes", "acctokens", "accpmi", "exactmatch", "em", "f1", "pcorrect")
USUAL_NAMES = frozenset(" ".join(_USUAL.values()).split())

_INNER = {"model": "name id", "id": "id"}  # the field that stands for an object, where it is not its text
_OF_SCORES = re.compile(r"(.*\.)?(scores?|metrics)(\.value)?", re.IGNORECASE)
# The scores in such an object describe what the model was given, as those of retrieved passages do.
OF_THE_INPUT = re.compile(r"(^|[._])(meta|input|context|ctx|passage|doc|retriev|source|choices|gold)", re.I)
_MARKING = "judge|grad|score|eval"
_ANSWERING = f"{_MARKING}|output|response|result|pred|model|provider|usage"
# A field of such an object is not what its name says: judge.model is no model, and output.answer no key.
_NOT_WITHIN = {"model": _MARKING, **dict.fromkeys(("id", "question", "choices", "answer"), _ANSWERING)}
_SINGLE = ("id", "model", "benchmark", "protocol", "group", "family")  # parts that no list can play
_SENTENCE = 5  # words


def named_by_hand(options: LogOptions) -> dict[str, str]:
    """The text of each --ROLE-column option that was given, by role."""
    return {
        name.removesuffix("_column"): getattr(options, name)
        for name in options.given()
        if name.endswith("_column")
    }


def header_names(options: LogOptions) -> set[str]:
    """The names by which a header is known, as `plain` writes them."""
    named = [*named_by_hand(options).values(), *(options.model_columns or ())]
    parts = [part for name in named for part in (name, *re.split("[,.]", name)) if part]
    return {*USUAL_NAMES, *SCORES, *METRICS, *map(plain, parts)}


def flag(role: str) -> str:
    return f"--{role.replace('_', '-')}-column"


def leaf(name: str) -> str:
    """The last part of a nested name that says something: score, for a.score.value."""
    return name.removesuffix(".value").rpartition(".")[2]


def find_roles(columns: Columns, options: LogOptions, reserved: Collection[str], *, further: bool) -> Roles:
    """The column that plays each part, where one does. The `reserved` ones hold scores or predictions.

    With `further`, rarer names and nested fields fill the parts that are left.
    """
    asked = named_by_hand(options)
    roles = {role: columns.find(name, flag(role)) for role, name in asked.items() if role != "score"}
    taken = {*roles.values(), *reserved}
    free = [name for name in columns.outer if name not in taken and _may_play(columns, name)]
    for role, usual in _USUAL.items():
        if role not in roles and (name := first_named(free, usual)):
            roles[role] = name
    for role, usual in _USUAL.items() if further else ():
        rarer = _FURTHER.get(role, "")
        fields = [name for name in columns.leaves if "." in name and name not in (*taken, *roles.values())]
        if role not in roles and (
            name := first_named(free, rarer) or _field(columns, fields, role, f"{rarer} {usual}")
        ):
            roles[role] = name
    opened = {role: _opened(columns, name, role, by_hand=role in asked) for role, name in roles.items()}
    return {role: name for role, name in opened.items() if name}


def first_named(names: Iterable[str], usual: str) -> str | None:
    """The column with the first of the `usual` names that any has."""
    by_key = {plain(name): name for name in reversed(list(names))}
    return next((by_key[key] for key in usual.split() if key in by_key), None)


def _may_play(columns: Columns, name: str) -> bool:
    """Lists of tags are no group, and a system prompt is no model."""
    if plain(name) == "system":
        return all(len(str(cell).split()) <= _SENTENCE for cell in columns.cells[name])
    return not (is_well_known(name) and holds_lists(columns.cells[name]))


def _field(columns: Columns, fields: Iterable[str], role: str, usual: str) -> str | None:
    """The one nested field that has a usual name for the part."""
    fitting = [
        name
        for name in fields
        if not re.search(_NOT_WITHIN.get(role, "$^"), name.rpartition(".")[0], re.IGNORECASE)
        and plain(leaf(name)) in usual.split()
        and not all(map(is_blank, columns.cells[name]))
        and _may_play(columns, name)
        and not (role in _SINGLE and holds_lists(columns.cells[name]))
    ]
    best = first_named(map(leaf, fitting), usual)
    matches = [name for name in fitting if leaf(name) == best]
    return matches[0] if len(matches) == 1 else None


def _opened(columns: Columns, name: str, role: str, *, by_hand: bool) -> str | None:
    """The column itself or, if it holds objects, the field that stands for them. None if there is none."""
    inner = _fields_of(columns, name)
    if not inner or role == "choices" or not _holds(columns, name, dict):
        return name
    own = [f"{name}.{field}" for field in _INNER.get(role, "raw text content value output name").split()]
    if (field := next((field for field in own if field in inner), None)) or not by_hand:
        return field
    raise _holds_objects(columns, name, role)


def _fields_of(columns: Columns, name: str) -> list[str]:
    return [field for field in columns.leaves if field in columns.fields and field.startswith(f"{name}.")]


def _holds_objects(columns: Columns, name: str, role: str) -> HarmonyError:
    fields = some(_fields_of(columns, name), 30)
    return HarmonyError(f'{columns.source}: "{name}" holds objects.\nGive {flag(role)} one of: {fields}.')


def _holds(columns: Columns, name: str, *kinds: type) -> bool:
    """Whether the column is filled with such values, and no others."""
    filled = [cell for cell in columns.cells.get(name, ()) if not is_blank(cell)]
    return bool(filled) and all(isinstance(cell, kinds) for cell in filled)


def rationale_column(columns: Columns, claimed: Collection[str]) -> str | None:
    """The column with a judge's reasons, by its name. What came with the item's own data is not one."""
    worded = [
        name
        for name in columns.leaves
        if name not in claimed
        and plain(leaf(name)) in RATIONALE.split()
        and (name not in columns.fields or re.search(_MARKING, name, re.IGNORECASE))
        and _holds(columns, name, str)
    ]
    best = first_named(map(leaf, worded), RATIONALE)
    return next((name for name in worded if leaf(name) == best), None)


def score_columns(columns: Columns, roles: Roles, options: LogOptions, *, further: bool) -> dict[str, str]:
    """The column of each metric. Those that are named by hand, or as scores, come first."""
    free = [name for name in columns.leaves if name not in roles.values()]
    outer = [name for name in free if name not in columns.fields]
    wanted = plain(options.metric or "")
    asked = [name for name in outer if plain(name) == wanted]
    if options.score_column:
        named = columns.find_all([options.score_column], "--score-column")
        main, others = [score for name in named for score in _scores_in(columns, name)], asked
        others += [name for name in outer if plain(name) in METRICS] if asked else []
    else:
        main = [name for name in outer if plain(name) in SCORES]
        others = [name for name in outer if plain(name) in METRICS or name in asked]
        if further and not main and not others:
            nested = [name for name in free if "." in name and _is_nested_score(columns, name, wanted)]
            main = [name for name in nested if plain(leaf(name)) in SCORES]
            others = nested
    if len(main) == 1:
        own = _own_name(columns, main[0])
        metrics = {own if plain(own) in METRICS or plain(main[0]) in METRICS else "acc": main[0]}
        return metrics | _by_metric(columns, [name for name in others if name not in main], metrics)
    return _by_metric(columns, list(dict.fromkeys((*main, *others))), ())


def _own_name(columns: Columns, name: str) -> str:
    return metric_name(leaf(name) if name in columns.fields else name)


def _by_metric(columns: Columns, names: list[str], taken: Collection[str]) -> dict[str, str]:
    """Each column under its metric's name, which is its whole name where two would share one."""
    own = [_own_name(columns, name) for name in names]
    clash = [metric in taken or own.count(metric) > 1 for metric in own]
    return {
        re.sub(r"\W+", "_", name.lower()) if shared else metric: name
        for name, metric, shared in zip(names, own, clash, strict=True)
    }


def _scores_in(columns: Columns, name: str) -> list[str]:
    """The column itself or, if it holds objects, the scores among their fields."""
    if not (inner := _fields_of(columns, name)):
        return [name]
    if scores := [field for field in inner if _is_nested_score(columns, field, "")]:
        return scores
    raise _holds_objects(columns, name, "score")


def _is_nested_score(columns: Columns, name: str, wanted: str) -> bool:
    """Whether a field is named as a score, or is a number within an object of scores."""
    holder = name.rpartition(".")[0]
    if OF_THE_INPUT.search(holder) or _holds(columns, holder, list):
        return False
    if plain(leaf(name)) in (*SCORES, *METRICS, wanted) or plain(name) == wanted:
        return holds_scores(columns, name, lists=True)
    return bool(_OF_SCORES.fullmatch(holder)) and _holds(columns, name, int, float)


def holds_scores(columns: Columns, name: str, *, lists: bool = False) -> bool:
    """Whether any cell may be a score or, with `lists`, a list of them."""
    held = map(literal, columns.cells[name]) if lists else columns.cells[name]
    values = (value for cell in held for value in (cell if lists and isinstance(cell, list) else [cell]))
    return any(map(cells.may_be_a_score, values))


def unclaimed(columns: Columns, roles: Roles, options: LogOptions) -> list[str]:
    """Columns that could be a model's: not a second id or group, a tag, nor an index that was saved along."""
    tags = named_columns(options.tag_columns, columns.cells)
    parts = {part for name in roles.values() for part in (name, *name.split(","))}
    return [
        name
        for name in columns.outer
        if name not in parts
        and plain(name) not in USUAL_NAMES
        and plain(name) not in tags
        and not is_well_known(name)
        and not name.lower().startswith((UNNAMED, "unnamed: ", "__index_level_"))
    ]
