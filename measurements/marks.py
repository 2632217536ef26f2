"""Mark published MATH responses by the metric `math`, and list where the published marks differ.

python -m measurements.marks DATA

DATA holds results/math and results/evaltree. Each file is marked against its own key, and against what MATH's
solutions box.
"""

import argparse
from pathlib import Path

import pandas as pd

from harmony_assets.benchmarks.answers import grade

PUBLISHED = {"math/qwen2.5-math_8_samples": "correct", "evaltree/math_responses": "exact_match_flex"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    results = parser.parse_args().data / "results"
    solutions = pd.read_parquet(results / "evaltree/math_items.parquet", columns=["row", "solution"])
    for name, column in PUBLISHED.items():
        rows = pd.read_parquet(results / f"{name}.parquet").merge(solutions, on="row").to_dict("records")
        for key in ("gold", "solution"):
            differing = 0
            for row in rows:
                graded = grade(row["response"], [row[key]], None, numeric=False, math=True)
                if (right := bool(graded.marks["math"].value)) != row[column]:
                    differing += 1
                    print(
                        f"  {row['row']}: {'right' if right else 'wrong'}: {graded.answer} for {row['gold']}"
                    )
            print(f"{name}, against its {key}: {len(rows) - differing} of {len(rows)} marks agree")


if __name__ == "__main__":
    main()
