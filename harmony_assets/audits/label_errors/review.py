"""The review by people: write a sheet of doubtful items, store their corrections, and take those back."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from harmony_assets.analysis.base import run_analysis
from harmony_assets.analysis.subject import Subject
from harmony_assets.analysis.suspects import load_voters, suspects
from harmony_assets.audits.label_errors import LABEL_ERRORS
from harmony_assets.audits.label_errors.compute import CORRECTIONS_TOPIC
from harmony_assets.audits.label_errors.corrections import (
    VERDICTS,
    is_blank_sheet,
    item_code,
    letter,
    read_corrections,
)
from harmony_assets.audits.label_errors.queries import (
    StoredCorrection,
    delete_corrections,
    save_corrections,
    standing_corrections,
)
from harmony_assets.benchmarks.items import Item
from harmony_assets.errors import HarmonyError
from harmony_assets.pipeline.session import Session
from harmony_assets.store.bulk import assessed_passes, benchmark_item_set
from harmony_assets.store.files import atomic_write
from harmony_assets.store.findings import cache_entry
from harmony_assets.store.names import load_item_set
from harmony_assets.store.results import scored_pairs
from harmony_assets.tabular.review_sheets import as_csv, as_workbook

_HINTS = {
    "verdict": "ok: the key is right. wrong: give the right answer. drop: leave the item out.",
    "right_answer": "A letter, several (A, C), or the choice's text.",
}
_REASONS = {
    "conflicting": "Item {twin} asks the same and has another key.",
    "repeated_choices": "Two choices are the same.",
    "duplicate": "It repeats item {twin}.",
}


def check_paths(sheet: Path | None, corrections: Path | None) -> None:
    """Refuse a path that cannot be used, before any work is done."""
    if corrections and not corrections.exists():
        raise HarmonyError(
            f"There is no {corrections}.\nGive --corrections a review sheet, or MMLU-Redux's folder."
        )
    if sheet:
        _check_sheet(sheet)


def _check_sheet(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise HarmonyError(f"{path} is neither .csv nor .xlsx.\nGive --review-sheet one of those endings.")
    if path.is_dir() or (path.is_file() and path.stat().st_size and not is_blank_sheet(path)):
        raise HarmonyError(f"{path} exists, and may hold someone's work.\nGive --review-sheet another name.")


def write_review_sheet(session: Session, benchmark: str, path: Path) -> str:
    """Write the suspects by rank and then the flawed items, less those already reviewed.

    Returns a sentence on what was done.
    """
    _check_sheet(path)
    voters = load_voters(session, benchmark)
    tables: dict[str, Any] = suspects(session, voters).tables
    items, reasons = load_item_set(session.store, voters.item_set_id), defaultdict[int, list[str]](list)
    suggested = {row["position"]: row["suggested"] for row in tables["suspects"]}
    for row in tables["suspects"]:
        reasons[row["position"]].append(
            f"{row['agreeing']} of {row['voting']} strong models choose {letter(row['suggested'])}."
        )
    for row in sorted(tables["flawed_items"], key=lambda row: list(_REASONS).index(row["flaw"])):
        reasons[row["position"]].append(_REASONS[row["flaw"]].format(twin=row["twin"]))
    done, _ = standing_corrections(session, benchmark, items)
    rows = [
        sheet_row(items[at], suggested.get(at), " ".join(why))
        for at, why in reasons.items()
        if at not in done
    ]
    columns = [
        name
        for name in sheet_row(items[0], None, "")
        if name not in ("group", "passage") or any(row[name] for row in rows)
    ]
    is_csv = path.suffix.lower() == ".csv"
    try:
        with atomic_write(path) as draft:
            draft.write_bytes(
                as_csv(columns, rows) if is_csv else as_workbook(columns, rows, VERDICTS, _HINTS)
            )
    except OSError as error:
        raise HarmonyError(
            f"Cannot write {path}: {error.strerror}.\nGive --review-sheet another path."
        ) from error
    message = f"Items to review, written to {path}: {len(rows):,}."
    if len(reasons) > len(rows):
        message += f" Left out as already reviewed: {len(reasons) - len(rows):,}."
    if rows:
        message += " Fill in verdict (ok, wrong or drop) and right_answer, and give it to --corrections."
    return message


def sheet_row(item: Item, suggested: int | None, reason: str) -> dict[str, str]:
    return {
        "id": item.id,
        "group": item.group or "",
        "passage": item.passage,
        "question": item.question,
        "choices": "\n".join(f"({letter(at)}) {choice}" for at, choice in enumerate(item.choices)),
        "key": " | ".join(item.accepted) if item.answer is None else letter(item.answer),
        "suggested_answer": "" if suggested is None else letter(suggested),
        "reason": reason,
        "verdict": "",
        "right_answer": "",
        "code": item_code(item),
    }


def change_corrections(session: Session, benchmark: str, path: Path | None, *, forget: bool) -> list[str]:
    """Add the corrections at `path`, after deleting the earlier ones if `forget`. Returns what was done."""
    if not path and not forget:
        return []
    store = session.store
    stored, done = _read(session, benchmark, path) if path else ([], [])
    with store.transaction():
        if forget:
            deleted = delete_corrections(store, benchmark, CORRECTIONS_TOPIC)
            done.insert(0, f"Corrections of {benchmark} taken back: {deleted:,}.")
        save_corrections(store, benchmark, stored)
    _audit_again(session, benchmark)
    return done


def _read(session: Session, benchmark: str, path: Path) -> tuple[list[StoredCorrection], list[str]]:
    items = load_item_set(session.store, benchmark_item_set(session.store, benchmark))
    reading = read_corrections(path, items)
    stored = [
        StoredCorrection(
            items[at].id, item_code(items[at]), correction.verdict, list(correction.answers), path.name
        )
        for at, correction in reading.corrections.items()
    ]
    passed_over = {
        f"Rows that match no item of {benchmark} in wording and key, and are not used": reading.unmatched,
        "Rows whose right answer is not sure, and whose item is left out": reading.unreadable,
    }
    return stored, [
        f"Items of {benchmark} with a verdict from {path}: {len(stored):,}.",
        *(f"{what}: {len(rows):,}. The first is {rows[0]}." for what, rows in passed_over.items() if rows),
    ]


def _audit_again(session: Session, benchmark: str) -> None:
    """Redo the benchmark's stored audits, so that none speaks of corrections that no longer stand."""
    models = [assessed.model for assessed in assessed_passes(session.store, benchmark)]
    for pair in scored_pairs(session.store, models):
        subject = Subject(session, pair)
        if pair.benchmark == benchmark and cache_entry(session.store, LABEL_ERRORS.topic(subject)):
            run_analysis(LABEL_ERRORS, subject)
