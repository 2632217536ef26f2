"""Check a judge against labels that are known: is a short answer the reference answer, or another's?

python -m measurements.judge MIRROR JUDGE [--no-chat] [--responses 100]

The questions are NQ-open's. Half of the responses give their own first answer, and half another question's.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import pandas as pd

from harmony_assets.cli.main import main as harmony

RUBRIC = "Does the response give the reference answer? 1: it does not. 5: it does."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mirror", type=Path)
    parser.add_argument("judge")
    parser.add_argument("--no-chat", action="store_true")
    parser.add_argument("--responses", type=int, default=100)
    given = parser.parse_args()
    rows = pd.read_parquet(given.mirror / "google-research-datasets/nq_open/nq_open/validation.parquet")
    rows = rows.sample(given.responses, random_state=0, ignore_index=True)
    rows["answer"], rows["label"] = rows.answer.str[0], rows.index % 2 == 0
    rows["response"] = "It is " + rows.answer.where(rows.label, rows.answer.shift(1)) + "."
    with tempfile.TemporaryDirectory() as folder:
        settings = {"judge": given.judge, "rubric": RUBRIC, "chat": not given.no_chat, "max_new_tokens": 128}
        lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
        Path(folder, "harmony.toml").write_text("\n".join(["[scorers.right]", *lines]))
        rows.to_parquet(file := Path(folder, "labelled.parquet"))
        os.environ["HARMONY_HOME"] = folder
        harmony(["agreement", str(file), "--scorer", "right", "--scale", "0-1"])


if __name__ == "__main__":
    main()
