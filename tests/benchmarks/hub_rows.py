"""Model-written rows in the columns that each data set has on the hub."""

import pyarrow as pa
import pyarrow.parquet as pq

from harmony_assets.benchmarks.catalog import CATALOG

_GPQA = {
    "Question": "Which is a boson?",
    "Correct Answer": "photon\n",
    "Incorrect Answer 1": "muon",
    "Incorrect Answer 2": " top  quark",
    "Incorrect Answer 3": "electron",
    "High-level domain": "Physics",
}
ROWS = {
    "arc_easy": {
        "id": "x",
        "question": "What melts ice?",
        "choices": {"text": ["heat", "cold"], "label": ["1", "2"]},
        "answerKey": "1",
    },
    "art": {
        "observation_1": "Al was dry.",
        "observation_2": "Al was wet.",
        "hypothesis_1": "He slept.",
        "hypothesis_2": "It rained.",
        "label": 2,
    },
    "boolq": {"idx": 0, "question": "is ice cold", "passage": "Ice is cold.", "label": 1},
    "gpqa": _GPQA,
    "gpqa_diamond": _GPQA,
    "hellaswag": {
        "activity_label": "Home",
        "ctx_a": "[header] How to make tea [title] Boil water.",
        "ctx_b": "then",
        "endings": ["sing.", "freeze it.", "pour it. [step] Wait.", "leave."],
        "source_id": "wikihow~7",
        "label": "2",
    },
    "quartz": {
        "id": "q1",
        "question": "In sun, ice melts",
        "choices": {"text": ["slower", "faster"], "label": ["A", "B"]},
        "answerKey": "B",
        "para": "Heat speeds melting.",
        "para_id": "p1",
    },
    "strategyqa": {"qid": "s1", "term": "Cod", "question": "Can a cod climb?", "answer": False},
    "triviaqa": {
        "question": "Which metal is liquid",
        "question_id": "t1",
        "answer": {"value": "Mercury", "aliases": ["Mercury", "Hg"]},
    },
}


def mirror_with(folder, name, rows, split=None):
    entry = CATALOG[name]
    path = folder / entry.repository / entry.config / f"{split or entry.split}.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path)
    return folder
