"""Whether the model may have seen the items: by searching a corpus, and by its likelihoods."""

from typing import Any

from harmony_assets.analysis.base import Analysis, late
from harmony_assets.analysis.subject import Subject
from harmony_assets.audits.contamination.corpus import Listing, list_corpus
from harmony_assets.findings import Cell, Findings, Table
from harmony_assets.ids import content_id

_SHOWN = 8  # subdomains
SCAN_VERSION = 2  # raise it whenever the same items and files would give other finds


def scan_cache_key(subject: Subject, corpus: Listing | None = None) -> str:
    """The cache key of a search of the corpus, which all models of a benchmark share."""
    corpus = corpus or list_corpus(subject.settings.corpus)
    return content_id(subject.pair.item_set_id, corpus, SCAN_VERSION)


def why_untestable(subject: Subject) -> str | None:
    """Why the likelihood test cannot be run on this pair, as the start of a sentence. None if it can."""
    if subject.is_imported:
        return "These scores were imported, and the likelihood test runs the model"
    if not {"loglikelihood", "token_scores"} <= subject.capabilities:
        return f"{subject.pair.model} gives no token scores, which the likelihood test needs"
    return None


def _skip_reason(subject: Subject) -> str | None:
    if not (reason := why_untestable(subject)):
        return None
    if not subject.settings.corpus:
        return f"{reason}: give --corpus to search its training data instead."
    if not any(item.question or item.passage for item in subject.items):
        return "These scores were imported without the items' text, so there is nothing to search for."
    return None


def _cache_key(subject: Subject) -> object:
    settings = subject.settings
    corpus = scan_cache_key(subject) if settings.corpus else None
    return corpus, (settings.sample, settings.seed) if "contamination" in settings.run else None


def _json_extras(findings: Findings) -> dict[str, object]:
    """The ids of the items in the corpus, and the alarm. The ids are None if no corpus was searched."""
    whole = findings.tables.get("contamination", [{}])[0]
    ids = [row["item"] for row in findings.tables.get("item_contamination", ()) if row.get("overlapping")]
    return {"overlapping": ids if "items_searched" in whole else None, "alarm": whole.get("alarm")}


def _summary_tables(findings: Findings) -> list[Table]:
    rows: list[dict[str, Any]] = findings.tables["subdomain_contamination"]
    overlapping = [row for row in rows if row.get("items_overlapping")]
    overlapping.sort(key=lambda row: -row["items_overlapping"] / row["items_searched"])
    tested = sorted((row for row in rows if row.get("p_value") is not None), key=lambda row: row["p_value"])
    return [list(map(_overlap_row, overlapping[:_SHOWN])), list(map(_order_row, tested[:_SHOWN]))]


def _overlap_row(row: dict[str, Any]) -> dict[str, Cell]:
    compared = row["gap"] is not None
    return {
        "most in the corpus": row["name"],
        "found": f"{row['items_overlapping']:,} of {row['items_searched']:,}",
        "accuracy": f"{row['accuracy_overlapping']:.1%}",
        "on the rest": f"{row['accuracy_rest']:.1%}" if compared else "–",
        "gap, 95%": f"{100 * row['gap_low']:+.0f} to {100 * row['gap_high']:+.0f}" if compared else "–",
    }


def _order_row(row: dict[str, Any]) -> dict[str, Cell]:
    return {
        "published order preferred": row["name"],
        "items": f"{row['items_preferred']:,} of {row['items_tested']:,}",
        "by chance": f"{row['items_expected']:.1f}",
        "p, unadjusted": f"{row['p_value']:.2g}",
    }


CONTAMINATION = Analysis[Subject](
    name="contamination",
    description="The items that a training corpus has, and signs in the model's likelihoods of having seen "
    "them. Query `contamination`.",
    flag="Signs of having seen the items.",
    compute=late(__name__, "compute:compute"),
    summary_tables=_summary_tables,
    json_extras=_json_extras,
    enabled=lambda settings: bool(settings.corpus) or "contamination" in settings.run,
    cache_key=_cache_key,
    skip_reason=_skip_reason,
    cost=late(__name__, "compute:cost"),
)
