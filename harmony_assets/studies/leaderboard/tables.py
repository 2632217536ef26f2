"""A leaderboard's findings as tables for people to read, and as JSON, CSV, Markdown or LaTeX."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harmony_assets.findings import Findings, as_plain
from harmony_assets.tabular import writing

Row = Mapping[str, Any]

RULE_NAMES = {
    "mean": "mean accuracy",
    "normalised": "normalised mean",
    "weighted": "weighted mean",
    "mean_rank": "mean rank",
    "win_rate": "win rate",
    "bradley_terry": "Bradley–Terry",
}
PERCENT_RULES = ("mean", "weighted", "win_rate")
_FEW = 2  # benchmarks, whose scores stand in the ranking's own table
_PAGE = 100  # characters that fit across a page in a small font


@dataclass(frozen=True)
class Section:
    """One table of text, with its title."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    names: int = 1  # the leading columns that say whose row it is
    words: tuple[str, ...] = ("model", "benchmark", "flags")  # the columns that hold no numbers

    @property
    def numeric(self) -> list[str]:
        return [header for header in self.headers if header not in self.words]

    def within(self, width: int) -> Iterator["Section"]:
        """This table, split by columns into parts that fit in `width`. Each repeats the leading columns."""
        widths = [max(map(len, column)) + 2 for column in zip(self.headers, *self.rows, strict=True)]
        lead, parts = list(range(self.names)), [[self.names]]
        for at in range(self.names + 1, len(widths)):
            if sum(widths[index] for index in (*lead, *parts[-1], at)) > width + 2:
                parts.append([])
            parts[-1].append(at)
        for number, part in enumerate(parts):
            headers, *rows = ([row[at] for at in (*lead, *part)] for row in (self.headers, *self.rows))
            yield replace(self, title="" if number else self.title, headers=headers, rows=rows)


def format_score(rule: str, value: float | None) -> str:
    if value is None:
        return "–"
    if rule in PERCENT_RULES:
        return f"{100 * value:.1f}"
    return f"{value:.0f}" if rule == "bradley_terry" else f"{value:.1f}"


def top_models(findings: Findings, top: int | None) -> Findings:
    """The findings with only the best `top` models' rows, and a sentence that says so."""
    board = findings.tables["leaderboard"]
    if not top or len(board) <= top:
        return findings
    hidden = {str(row["model"]) for row in board[top:]}
    tables = {
        name: [row for row in rows if row.get("model") not in hidden]
        for name, rows in findings.tables.items()
    }
    first, *others = findings.sentences
    note = f"Only the first {top:,} of {len(board):,} models are shown. --top 0 shows them all."
    return replace(findings, sentences=(first, note, *others), tables=tables)


def sections(findings: Findings) -> list[Section]:
    """The tables to show: the ranking, the scores, the rules if they disagree, and the benchmarks."""
    tables: Mapping[str, Sequence[Row]] = findings.tables
    board, benchmarks = tables["leaderboard"], tables.get("leaderboard_benchmarks", [])
    ranking = _ranking(board, {})
    if not benchmarks:
        return [ranking]
    scores = _scores(board, benchmarks, tables["leaderboard_scores"])
    if len(benchmarks) == 1 and board[0]["rule"] == "mean":  # its scores are the ranking's own
        harmony = {row["model"]: row["harmony"] for row in tables["leaderboard_scores"]}
        main = [_ranking(board, harmony)]
    elif len(benchmarks) <= _FEW:
        rows = [[*left, *right[1:]] for left, right in zip(ranking.rows, scores.rows, strict=True)]
        headers = [*ranking.headers, *scores.headers[1:]]
        main = [replace(ranking, title=f"{ranking.title}. {scores.title}", headers=headers, rows=rows)]
    else:
        main = [ranking, _transposed(scores) if len(benchmarks) > len(board) else scores]
    rules = [_rules(board, tables["leaderboard_rules"])] if any(row["moves"] for row in board) else []
    return [*main, *rules, _benchmarks(benchmarks)]


def flat_rows(findings: Findings) -> tuple[list[str], list[list[object]]]:
    """A row for each model with every figure about it, unrounded, for a spreadsheet."""
    tables: Mapping[str, Sequence[Row]] = findings.tables
    rows = {row["model"]: dict(row) for row in tables["leaderboard"]}
    for row in tables.get("leaderboard_rules", []):
        rows[row["model"]] |= {f"{row['rule']}.{key}": row[key] for key in ("score", "rank")}
    for row in tables.get("leaderboard_scores", []):
        keys = ("score", "low", "high", "normalised", "harmony", "filled")
        rows[row["model"]] |= {f"{row['benchmark']}/{key}": row[key] for key in keys}
    headers = list(dict.fromkeys(key for row in rows.values() for key in row))
    return headers, [[row.get(header) for header in headers] for row in rows.values()]


def _span(rule: str, row: Row) -> str:
    return "" if row["low"] is None else f"{format_score(rule, row['low'])}–{format_score(rule, row['high'])}"


def _columns(
    title: str, rows: Sequence[Row], columns: Mapping[str, Callable[[Row], str]], names: int
) -> Section:
    """A section whose cells are made by a function for each column. Empty columns are left out."""
    filled = {header: cells for header, show in columns.items() if any(cells := [show(row) for row in rows])}
    return Section(title, list(filled), list(zip(*filled.values(), strict=True)), names)


def _ranking(board: Sequence[Row], harmony: Mapping[str, float | None]) -> Section:
    rule, partial = board[0]["rule"], any(row.get("coverage", 1) < 1 for row in board)
    parted = any(row.get("component", 1) > 1 for row in board)
    # Under the other rules, the spread is of normalised means.
    spread_scale = 100 if rule in ("mean", "weighted") else 1
    columns: dict[str, Callable[[Row], str]] = {
        "rank": lambda row: f"{row['rank']:,}",
        "model": lambda row: row["model"],
        "component": lambda row: str(row["component"]) if parted else "",
        "tier": lambda row: str(row["tier"] or ""),
        "ranks": lambda row: "–".join(f"{row[end]:,}" for end in ("best_rank", "worst_rank") if row[end]),
        "score": lambda row: format_score(rule, row["score"]),
        "95% CI": lambda row: _span(rule, row),
        "Harmony": lambda row: "" if (value := harmony.get(row["model"])) is None else f"{value:.3f}",
        "replicates' sd": lambda row: (
            f"{spread_scale * row['replicate_spread']:.1f} of {len(row['replicates'])}"
            if row.get("replicate_spread") is not None
            else ""
        ),
        "coverage": lambda row: f"{row['coverage']:.0%}" if partial else "",
        "won–tied–lost": lambda row: "–".join(f"{row[k]:,}" for k in ("wins", "ties", "losses") if k in row),
        "win rate": lambda row: f"{row['win_rate']:.1%}" if "win_rate" in row else "",
    }
    return _columns(f"By {RULE_NAMES[rule]}", board, columns, names=2)


def _scores(board: Sequence[Row], benchmarks: Sequence[Row], scores: Sequence[Row]) -> Section:
    harmony = any(row["harmony"] is not None for row in scores)

    def shown(row: Row) -> str:
        if row["filled"]:
            return "as chance"
        beside = [f"({span})"] if (span := _span("mean", row)) else []
        if harmony:
            beside.append("H –   " if row["harmony"] is None else f"H {row['harmony']:.2f}")
        return " ".join((format_score("mean", row["score"]), *beside))

    cells = {(row["model"], row["benchmark"]): shown(row) for row in scores}
    names = [row["benchmark"] for row in benchmarks]
    title = "Accuracy in percent"
    if any(row["low"] is not None for row in scores):
        title += " (95% interval)"
    if harmony:
        title += ", and Harmony"
    rows = [[row["model"], *(cells.get((row["model"], name), "–") for name in names)] for row in board]
    return Section(title, ["model", *names], rows)


def _transposed(section: Section) -> Section:
    headers, *rows = zip(["benchmark", *section.headers[1:]], *section.rows, strict=True)
    return replace(section, headers=headers, rows=rows)


def _rules(board: Sequence[Row], standings: Sequence[Row]) -> Section:
    cells = {
        (row["model"], row["rule"]): f"{row['rank']:,} ({format_score(row['rule'], row['score'])})"
        for row in standings
        if row["rank"]
    }
    rows = [
        [
            row["model"],
            *(cells.get((row["model"], rule), "–") for rule in RULE_NAMES),
            "yes" if row["moves"] else "",
        ]
        for row in board
    ]
    return Section("Rank (and score) under each rule", ["model", *RULE_NAMES, "moves"], rows)


def _benchmarks(benchmarks: Sequence[Row]) -> Section:
    uneven = len({row["weight"] for row in benchmarks}) > 1

    def shown(key: str, form: str) -> Callable[[Row], str]:
        return lambda row: "" if row[key] is None else format(row[key], form)

    def weight(row: Row) -> str:
        if not row["used"]:
            return "not used"
        return shown("weight", ".0%")(row) if uneven else ""

    columns: dict[str, Callable[[Row], str]] = {
        "benchmark": lambda row: row["benchmark"],
        "models": shown("models", ","),
        "items": shown("n", ","),
        "chance": lambda row: shown("chance", ".1%")(row) or "unknown",
        "weight": weight,
        "least gap": shown("detectable_gap", ".1%"),
        f"items for {100 * benchmarks[0]['gap']:g}%": shown("items_needed", ","),
        "flags": lambda row: ", ".join(row["flags"]).replace("_", " "),
    }
    return _columns(
        "Benchmarks, and the gaps between models that their items can show", benchmarks, columns, names=1
    )


def as_json(findings: Findings) -> str:
    return json.dumps(as_plain(findings), indent=2, allow_nan=False) + "\n"


def as_csv(findings: Findings) -> str:
    return writing.csv_table(*flat_rows(findings))


def as_markdown(findings: Findings) -> str:
    first, *others = map(writing.markdown_text, findings.sentences)
    tables = [
        f"### {writing.markdown_text(section.title)}\n\n"
        + writing.markdown_table(section.headers, section.rows, section.numeric)
        for section in sections(findings)
    ]
    return "\n".join((f"**{first}**\n", *tables, "".join(f"- {sentence}\n" for sentence in others)))


def as_latex(findings: Findings) -> str:
    """Tables for booktabs. The sentences are comments, to be worked into a caption."""
    comments = "".join(f"% {writing.latex_text(sentence)}\n" for sentence in findings.sentences)
    tables = [
        f"% {writing.latex_text(section.title)}\n{writing.latex_table(part.headers, part.rows, part.numeric)}"
        for section in sections(findings)
        for part in section.within(_PAGE)
    ]
    return "\n".join((f"% Needs \\usepackage{{booktabs}}.\n{comments}", *tables))


WRITERS: dict[str, Callable[[Findings], str]] = {
    "json": as_json,
    "csv": as_csv,
    "markdown": as_markdown,
    "latex": as_latex,
}
