"""What a person sees on a materialization. Numbers are plotted by the UI; users' text is never Markdown."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import dagster as dg

from harmony_assets.comparison_records import Review
from harmony_assets.findings import Findings, Table, columns_of
from harmony_assets.pipeline.given_sets import GROUPS
from harmony_assets.pipeline.plan import Plan
from harmony_assets.pipeline.session import Session
from harmony_assets.presentation import tables
from harmony_assets.presentation.tables import spot_rows
from harmony_assets.presentation.words import summary
from harmony_assets.records import Result, SpotKind, anonymous_name
from harmony_assets.store import names, passes, spots, subdomains
from harmony_assets.store.bulk import subdomain_names
from harmony_assets.store.subdomains import SubdomainSet
from harmony_assets.weak_spots.stage import search_inputs

Metadata = dict[str, Any]

NOT_WATCHED = "This model is not in a watched run. To compare it with another, use `harmony compare`."


def materialization(
    data_version: str | None, values: Metadata, key: dg.AssetKey | None = None
) -> dg.MaterializeResult[Any]:
    """A materialization. `data_version` is None where the asset has nothing to make for this pair."""
    return dg.MaterializeResult(
        asset_key=key, metadata=values, data_version=dg.DataVersion(data_version or "none")
    )


def mlflow(problems: Sequence[str] | None) -> Metadata:
    """How the delivery went. None: it was left for later."""
    if problems is None:
        return {"mlflow": "Left for the command, which logs its pairs together."}
    return {"mlflow": "\n".join(problems) or "Logged."}


def status(computed: bool) -> Metadata:
    return {"status": "Computed." if computed else "Up to date: taken from the store."}


def of_distributions(session: Session, plan: Plan) -> Metadata:
    record = passes.find_pass(session.store, plan.features.id) if plan.features else None
    if plan.features is None or record is None:
        return _no_distributions(plan)
    return _defined(
        {
            "model": plan.features.model.name,
            "items": record.items_done,
            "items in the cache": session.store.arrays.distributions(record.id).rows,
            "tokens": record.tokens,
            "seconds": round(record.seconds, 1),
            "device": record.device,
            "precision": record.precision,
            "pass": f"plain, because {record.fallback_reason}" if record.fallback_reason else "packed",
        }
    )


def of_scores(session: Session, plan: Plan) -> Metadata:
    with session.store.reading():
        means, ties = passes.summarise_marks(session.store, plan.scores.id)
        outputs = passes.summarise_outputs(session.store, plan.scores.id)
    return {
        **means,
        "items": len(plan.items),
        "ties": ties[plan.accuracy],
        "truncated": outputs.truncated,
        "unparsed": outputs.unparsed,
        "cut off": outputs.cut_off,
        "protocol": plan.scores.record.protocol,
        "protocol fingerprint": plan.scores.record.fingerprint,
    }


def of_graph(session: Session, plan: Plan) -> Metadata:
    graph = subdomains.find_graph(session.store, plan.affinity_id) if plan.affinity_id else None
    if graph is None:
        return _no_distributions(plan)
    return _defined(
        {"tau": graph.tau, "distinct items": graph.distinct_items, "components": graph.components}
    )


def of_subdomains(session: Session, plan: Plan, subdomain_set: SubdomainSet) -> Metadata:
    if subdomain_set.absent_reason:
        return {"no subdomains": subdomain_set.absent_reason}
    shown = subdomain_names(session.store, subdomain_set.id, plan.pair.benchmark)
    rows: list[dict[str, tables.Cell]] = [
        {"subdomain": number, "name": shown[number], "items": size, "keywords": ", ".join(part.keywords)}
        for number, (part, size) in enumerate(zip(subdomain_set.subdomains, subdomain_set.sizes, strict=True))
    ]
    if names.is_private(session.store, plan.benchmark.spec.dataset):
        rows = [
            {"subdomain": n, "name": anonymous_name(n), "items": size}
            for n, size in enumerate(subdomain_set.sizes)
        ]
    return _defined(
        {
            "k": len(rows),
            "silhouette": subdomain_set.silhouette,
            "stability": subdomain_set.stability,
            "subdomains": table(rows),
        }
    )


def of_spots(session: Session, plan: Plan) -> Metadata:
    key = search_inputs(plan).key
    with session.store.reading():
        search = spots.find_search(session.store, key)
        private = names.is_private(session.store, plan.benchmark.spec.dataset)
        lists = {kind: spots.load_spots(session.store, key, kind) for kind in get_args(SpotKind)}
    if search is None or search.skip_reason:
        return {"no search": search.skip_reason if search else "The pair has moved on to another result."}
    values: Metadata = {"confirmed": len(lists["weak"]), "other models": search.other_models}
    for kind, listed in lists.items():
        if listed:
            shown = [spot.nameless() if private else spot for spot in listed]
            values["weak spots" if kind == "weak" else kind] = table(spot_rows(shown))
    return values


def of_result(result: Result) -> Metadata:
    from harmony_assets.presentation.plots import plot_spots, plot_subdomains

    result = result.shareable()
    figures = ("accuracy", "stderr", "harmony", "balance", "spread", "k", "stability", "weakest", "protocol")
    values: Metadata = {"summary": summary(result), "verdict": result.verdict, "reason": result.reason}
    if result.weak_spots:
        values["weak spots"] = table(spot_rows(result.weak_spots))
        values["plot of the weak spots"] = image(plot_spots(result))
    values |= {name: getattr(result, name) for name in figures}
    values["subdomain verdict"] = result.subdomain_verdict
    values |= {f"flag: {name}": sentence for name, sentence in result.flags.items()}
    if result.subdomains:
        values["harmony interval"] = tables.span(result.harmony_interval)
        values["chance band"] = tables.span(result.chance_band)
        values["subdomains"] = table(tables.subdomain_rows(result))
        values["plot"] = image(plot_subdomains(result))
    if result.by_group and result.by_group.subdomains:
        values["group harmony"] = result.by_group.harmony
        values["groups"] = table(tables.subdomain_rows(result.by_group))
    return _defined(values | {"subdomain source": result.subdomain_source, "settings": result.settings})


def of_review(review: Review) -> Metadata:
    from harmony_assets.presentation.plots import plot_changes

    review = review.shareable()
    values: Metadata = {"outcome": review.outcome, "summary": review.summary, "watched run": review.series}
    for role, comparison in review.comparisons.items():
        (compared,) = comparison.benchmarks
        values[role] = comparison.baseline
        values[f"difference from {role}"] = compared.overall.difference
        values[f"changes from {role}"] = table(tables.change_rows(compared))
        plot = plot_changes(compared, comparison.baseline, review.model)
        values[f"plot against {role}"] = image(plot)
    if review.reference:
        values["subdomain source"] = review.reference.subdomain_source
        values["harmony on the frozen set"] = review.reference.harmony
    return _defined(values)


def table(rows: Sequence[Mapping[str, tables.Cell]]) -> dg.MetadataValue[Any]:
    kinds = {bool: "bool", int: "int", float: "float", str: "string"}
    schema = dg.TableSchema([dg.TableColumn(name, kinds[type(value)]) for name, value in rows[0].items()])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in rows], schema)


def image(png: bytes) -> dg.MetadataValue[str]:
    return dg.MetadataValue.md(f"![plot](data:image/png;base64,{base64.b64encode(png).decode()})")


def _no_distributions(plan: Plan) -> Metadata:
    if plan.benchmark.spec.subdomains == GROUPS:
        return {"status": "Nothing to do: the subdomains are the data's groups."}
    if name := plan.benchmark.spec.subdomains:
        return {"status": f"Nothing to do: the subdomains are those of the frozen set {name}."}
    if plan.text_similarity:
        return {"status": "Nothing to do: the subdomains come from the items' text."}
    return {"status": "Nothing to do: these scores came without distributions."}


def _defined(values: Metadata) -> Metadata:
    return {key: value for key, value in values.items() if value is not None}


_MOST_ROWS, _MOST_FIGURES = 100, 6  # the UI loads all of an event at once


def of_findings(findings: Findings, figures: Mapping[str, bytes]) -> Metadata:
    values: Metadata = {"conclusion": findings.sentences[0]}
    values |= {f"note {number}": text for number, text in enumerate(findings.sentences[1:], 1)}
    values |= {f"plot: {name}": image(png) for name, png in list(figures.items())[:_MOST_FIGURES]}
    for name, rows in findings.tables.items():
        if rows:
            cut = f" (the first {_MOST_ROWS} of {len(rows):,} rows)" if len(rows) > _MOST_ROWS else ""
            values[name + cut] = _findings_table(rows[:_MOST_ROWS])
    return values


def _findings_table(rows: Table) -> dg.MetadataValue[Any]:
    def plain(cell: Any) -> Any:
        if isinstance(cell, list):
            return ", ".join(cell)
        return float(f"{cell:.4g}") if isinstance(cell, float) else cell

    columns = columns_of(rows)
    return dg.MetadataValue.table(
        [dg.TableRecord({column: plain(row.get(column)) for column in columns}) for row in rows],
        dg.TableSchema([dg.TableColumn(column) for column in columns]),
    )
