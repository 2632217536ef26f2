"""How a result was made: the facts that identify it, and the command that makes it again."""

import json
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from harmony_assets.benchmarks.options import ESCAPED
from harmony_assets.benchmarks.spec import BenchmarkSpec
from harmony_assets.models.base import IN_MEMORY
from harmony_assets.models.served.endpoint import PREFIX, is_served, parse_source
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Model, Result
from harmony_assets.settings.config import Config
from harmony_assets.store.passes import find_import, find_pass
from harmony_assets.store.results import ScoredPair
from harmony_assets.store.rows import Row

# A template or a description may quote a private benchmark's items.
_FREE_TEXT = ("template", "description", "system", "subjects")
_IMPORTS_TAKE = ("limit", "seed", "subjects", "subdomains", "subdomains_from")
_IMPORT_FLAGS: tuple[str, ...] = ("graph.similarity",)
_SCORE_FLAGS = (*_IMPORT_FLAGS, "statistics.bandwidth", "model.precision", "model.max_length")


def provenance_rows(
    model: Model, spec: BenchmarkSpec, pair: ScoredPair, result: Result, record: Row
) -> list[tuple[str, str]]:
    """The facts that identify a result, each with its label."""
    settings = {f"{table}.{key}": v for table, values in result.settings.items() for key, v in values.items()}
    settings |= {f"pass.{key}": value for key, value in json.loads(pair.pass_settings).items()}
    other_metric = f"; Harmony on {pair.metric}" if pair.metric != pair.accuracy_metric else ""
    facts = {
        "Checkpoint": result.checkpoint,
        "Weights": model.source,
        "Revision": model.revision,
        "Data": spec.dataset,
        "Data version": f"{pair.item_set_id} (a hash of the {pair.n:,} items and their answers)",
        "Protocol": f"{pair.protocol} ({pair.fingerprint})" if pair.fingerprint else pair.protocol,
        "Metric": pair.accuracy_metric + other_metric,
        "Run": f"{pair.precision} on {record['device']}"
        if pair.precision
        else "Imported from another harness",
        "Settings": ", ".join(f"{key} = {json.dumps(value)}" for key, value in settings.items()),
        "Method version": str(record["method_version"]),
        "Scored": result.scored_at,
        "Result": result.result_id,
    }
    return [(name, value) for name, value in facts.items() if value]


def reproducing_command(
    session: Session, model: Model, spec: BenchmarkSpec, pair: ScoredPair, result: Result
) -> str:
    """The command that makes a result again, in this workspace or in one with the default settings.

    An import's logs are not kept, nor their path, so LOGS stands for them.
    """
    asked = spec.given() | {"subdomains_from": spec.subdomains_from, "subdomains": spec.subdomains}
    asked = {name: value for name, value in asked.items() if value is not None}
    used = {f"{table}.{key}": v for table, values in result.settings.items() for key, v in values.items()}
    if not spec.subdomains:  # the groups stand in only while no other similarity is set
        used.setdefault("graph.similarity", "predictive")
    # What cannot be shown or typed is left to the slug, which this workspace knows.
    by_slug = (pair.private and any(name in asked for name in _FREE_TEXT)) or any(
        "\\n" in text for name in ESCAPED for text in _values(asked.get(name, ()))
    )
    if imported := find_import(session.store, pair.model, pair.benchmark):
        start, flags = ["harmony", "import", "LOGS", "-m", model.name], _IMPORT_FLAGS
        by_slug = by_slug or any(name not in _IMPORTS_TAKE for name in asked)
        reading = imported.options
        if reading is None:
            reading = {"metric": imported.accuracy} if len(result.metrics) > 1 else {}
    elif model.source and is_served(model.source):
        name, where, revision = parse_source(model.source)
        at_an_address = "://" in where
        start = ["harmony", "score", "-m", PREFIX + name if at_an_address else model.source]
        flags, reading = (
            _SCORE_FLAGS,
            {"base_url": where, "revision": revision or None} if at_an_address else {},
        )
    else:
        source = "FOLDER" if (model.source or "").startswith(IN_MEMORY) else model.source or model.name
        pinned = f"{source.partition('@')[0]}@{model.revision}" if model.revision else source
        start, flags, reading = ["harmony", "score", "-m", pinned], _SCORE_FLAGS, {}
        if (
            pair.precision != "fp32"
            or session.config.model.precision
            or _could_be_halved(session, model, pair)
        ):
            used["model.precision"] = pair.precision
        used["model.max_length"] = json.loads(pair.pass_settings).get("max_length")
    data = pair.benchmark if by_slug else spec.stem if spec.is_logged else spec.dataset
    options = ({} if by_slug else asked) | reading | ({"private": True} if pair.private else {})
    return shlex.join([*start, "-b", data, *_flags(options), *_settings(session.config, used, flags)])


def _could_be_halved(session: Session, model: Model, pair: ScoredPair) -> bool:
    """Whether a new pass on the same device would by default have the checkpoint's half precision."""
    ran = find_pass(session.store, pair.pass_id)
    ran = ran and find_pass(session.store, ran.written_id or ran.id)
    return model.precision not in (None, "fp32") and ran is not None and ran.device != "cpu"


def _settings(config: Config, used: Mapping[str, Any], flags: tuple[str, ...]) -> Iterator[str]:
    """Flags for the `used` settings that are not what the defaults and the workspace both say."""
    for key, value in used.items():
        table, name = key.split(".")
        if any(getattr(getattr(settings, table), name, value) != value for settings in (Config(), config)):
            if key in flags and value is not None:
                yield from _flags({name: value})
            else:
                yield from ("--set", f"{key}={'' if value is None else value}")


def _flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        elif value is not None:
            for text in _values(value):
                yield from (f"--{flag}", text.replace("\n", "\\n") if name in ESCAPED else text)


def _values(value: object) -> list[str]:
    return [str(element) for element in (value if isinstance(value, tuple | list) else [value])]
