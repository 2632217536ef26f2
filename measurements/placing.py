"""How well new text is placed, and training data chosen.

    python -m measurements.placing DATA [fresh] [unfamiliar] [richness] [million] [rule-out]

DATA holds hub/ and harness-logs/. Results are imported, and the commands run, as a user would.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from harmony_assets import import_results, place
from harmony_assets.method.paired import largest_drop, paired_difference
from measurements.weak_spots import FIRST_SEED, helm, show

MMLU = "hub/cais/mmlu/all/test.parquet"
OTHER_TEXT = {  # the file, and its column
    "PIQA's goals": ("hub/baber/piqa/default/validation.parquet", ["goal", "sol1", "sol2"]),
    "Social IQa's stories": ("hub/lighteval/siqa/default/validation.parquet", ["context", "question"]),
    "RACE's articles": ("hub/ehovy/race/high/test.parquet", ["article"]),
    "GSM8K's problems": ("hub/openai/gsm8k/main/test.parquet", ["question"]),
}


def split(folder, n):
    """A sample of MMLU, and the rest without the sample's copies. Each has `row` and `text`."""
    rows = pd.read_parquet(folder / MMLU).reset_index(names="row")
    rows["text"] = [
        f"{question}\n" + "\n".join(choices)
        for question, choices in zip(rows.question, rows.choices, strict=True)
    ]
    rows = rows.sample(frac=1, random_state=FIRST_SEED)
    return rows[:n], rows[n:][~rows.text[n:].isin(rows.text[:n])]


def imported(home, known, scores, *, subjects):
    """Import the models' scores on the known items as the benchmark `known`."""
    columns = {"id": known.row, "question": known.text} | ({"subject": known.subject} if subjects else {})
    tables = [
        pd.DataFrame(columns | {"model": f"m{at}", "correct": own[known.row]})
        for at, own in enumerate(scores)
    ]
    pd.concat(tables).to_parquet(file := Path(home, "known.parquet"), index=False)
    return import_results(file, "known", similarity=None if subjects else "ngrams", home=home)


def fresh(folder, scores, n, *, subjects):
    """How far the fresh items that are placed in a weak spot lie under the mean of all, over the models."""
    (known, rest), lines = split(folder, n), []
    rest = rest[:4000]
    with tempfile.TemporaryDirectory() as home:
        for result in imported(home, known, scores, subjects=subjects):
            own = scores[int(result.model[1:])][rest.row]
            placed = place(rest[["question", "choices"]], result.model, "known", home=home)
            inside, expected = placed.weak_spot.notna().to_numpy(), placed.expected_score.to_numpy()
            scored, right = ~np.isnan(expected), placed.subdomain_name.to_numpy() == rest.subject.to_numpy()
            lines.append(
                {
                    "gap": own.mean() - own[inside].mean() if inside.any() else np.nan,
                    "in a spot, %": inside.mean(),
                    "expected less real, in spots": (expected - own)[inside].mean()
                    if inside.any()
                    else np.nan,
                    "correlation × 100": np.corrcoef(expected[scored], own[scored])[0, 1],
                    "unfamiliar, %": placed.unfamiliar.mean(),
                    **({"subject is right, %": right.mean()} if subjects else {}),
                }
            )
    table = 100 * pd.DataFrame(lines)
    return {
        **table.mean(),
        "least gap": table.gap.min(),
        "most": table.gap.max(),
        "models": table.gap.count(),
    }


def unfamiliar(folder):
    """The share of other text that is called unfamiliar, beside MMLU's law and medicine, and all of it."""
    other = {
        name: pd.read_parquet(folder / file)[columns].agg(" ".join, axis=1).drop_duplicates()[:500].tolist()
        for name, (file, columns) in OTHER_TEXT.items()
    }
    known, rest = split(folder, 10_000)
    for title, subjects in (
        ("law", "law|jurisprudence"),
        ("medicine", "medic|anatomy|clinical"),
        ("all", ""),
    ):
        mine, inside = known[known.subject.str.contains(subjects)], rest.subject.str.contains(subjects)
        texts = {"its own fresh items": rest.text[inside].tolist()}
        texts["twenty of those as one document"] = [
            "\n".join(rest.text[inside][at : at + 20]) for at in range(0, 200, 20)
        ]
        texts |= {"MMLU's other subjects": rest.text[~inside].tolist()} if subjects else {}
        with tempfile.TemporaryDirectory() as home:
            imported(home, mine, helm(folder)[:1], subjects=True)
            shares = {
                name: place(own, "m0", "known", home=home).unfamiliar.mean()
                for name, own in (texts | other).items()
            }
        show(
            f"{title}, {len(mine):,} items, % unfamiliar",
            {name: 100 * share for name, share in shares.items()},
        )


def _choose(home, *arguments):
    command = [
        sys.executable,
        "-m",
        "harmony_assets",
        "choose",
        "-b",
        "known",
        "--json",
        *map(str, arguments),
    ]
    ran = subprocess.run(command, env=os.environ | {"HARMONY_HOME": home}, check=True, stdout=subprocess.PIPE)
    return json.loads(ran.stdout)


def richness(folder, n, *, named, count=100):
    """Each of eight subjects is made weak, and may be `named` in a column. The pool is MMLU's bare text."""
    known, rest = split(folder, n)
    pool, rng = pd.concat([known, rest]), np.random.default_rng(FIRST_SEED)
    sizes = pool.subject.value_counts()
    subjects = rng.choice(sizes.index[sizes >= 200], 8, replace=False)
    by_row = pd.read_parquet(folder / MMLU).subject.to_numpy()
    scores = [1.0 * (rng.random(len(by_row)) < np.where(by_row == subject, 0.2, 0.8)) for subject in subjects]
    with tempfile.TemporaryDirectory() as home:
        pool[["text"]].to_json(file := Path(home, "pool.jsonl"), orient="records", lines=True)
        for result in imported(home, known, scores, subjects=named):
            subject = subjects[int(result.model[1:])]
            if not result.weak_spots:
                print(f"{subject}: no spot was confirmed")
                continue
            choice = _choose(
                home, file, "-m", result.model, "--spot", 0, "-n", count, "--out", Path(home, "o.jsonl")
            )
            at = np.array([int(one["place"].split()[1]) - 1 for one in choice["chosen"]])
            share, usual = (pool.subject.iloc[at] == subject).mean(), (rest.subject == subject).mean()
            figures = {"% of the chosen": 100 * share, "% of the pool": 100 * usual, "times": share / usual}
            show(
                subject, figures | {"test items chosen": (at < n).sum(), "overlapping": choice["overlapping"]}
            )


def million(folder, lines=1_000_000):
    """Each line is the first half of one MMLU item's words and the second half of another's."""
    (known, rest), rng = split(folder, 10_000), np.random.default_rng(FIRST_SEED)
    halves = [
        (" ".join(own[: len(own) // 2]), " ".join(own[len(own) // 2 :])) for own in rest.text.str.split()
    ]
    with tempfile.TemporaryDirectory() as home:
        with (file := Path(home, "pool.jsonl")).open("w") as pool:
            for first, second in rng.integers(len(halves), size=(lines, 2)).tolist():
                pool.write(json.dumps({"text": f"{halves[first][0]} {halves[second][1]}"}) + "\n")
        (result,) = imported(home, known, helm(folder)[:1], subjects=True)
        began = time.monotonic()
        choice = _choose(home, file, "-m", "m0", "-n", 10_000, "--out", Path(home, "o.jsonl"))
        return {
            "MB": file.stat().st_size / 1e6,
            "spots": len(result.weak_spots),
            "chosen": len(choice["chosen"]),
            "seconds": time.monotonic() - began,
            "peak MB": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024,  # Linux counts KiB
        }


def rule_out(n, drop, churn, true_drop, rounds=1000):
    """How often `drop` is called ruled out, in %. `churn` is the share of items that flip each way anyway."""
    rng, passed = np.random.default_rng(FIRST_SEED), np.zeros(2)
    for _ in range(rounds):
        gaps = rng.choice([-1.0, 0, 1], n, p=[churn + true_drop, 1 - 2 * churn - true_drop, churn])
        by_t = paired_difference(1.0 * (gaps < 0), 1.0 * (gaps > 0)).interval(0.05)[0]
        passed += largest_drop(gaps, np.arange(n), 0.05) < drop, -by_t < drop
    return dict(zip(("Harmony", "a t interval"), 100 * passed / rounds, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "parts", nargs="*", default=["fresh", "unfamiliar", "richness", "million", "rule-out"]
    )
    given = parser.parse_args()
    folder = given.data
    warnings.filterwarnings("ignore", "known is a new benchmark")
    if "fresh" in given.parts:
        for n, subjects in ((10_000, True), (3000, False)):
            title = f"{n:,} items {'with' if subjects else 'without'} subjects"
            show(title, fresh(folder, helm(folder), n, subjects=subjects))
    if "unfamiliar" in given.parts:
        unfamiliar(folder)
    if "richness" in given.parts:
        for named in (True, False):
            print("With subjects" if named else "Without subjects")
            richness(folder, 3000, named=named)
    if "million" in given.parts:
        show("A million lines", million(folder))
    if "rule-out" in given.parts:
        for n, drop, churn in ((30, 0.07, 0), (100, 0.03, 0), (100, 0.05, 0.05), (2000, 0.02, 0.05)):
            for true_drop in (drop, 0):
                show(
                    f"{n} items, {drop} to rule out, {churn} churn, {true_drop} true",
                    rule_out(n, drop, churn, true_drop),
                )


if __name__ == "__main__":
    main()
