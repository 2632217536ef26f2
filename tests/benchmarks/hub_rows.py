"""Model-written rows in the columns that each data set has on the hub."""

import pyarrow as pa
import pyarrow.parquet as pq

from harmony_assets.benchmarks.catalog import CATALOG, DATASETS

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


def mirror_with(folder, name, rows, split=None, config=None):
    entry = CATALOG[DATASETS[name]]
    path = folder / entry.repository / (config or entry.config) / f"{split or entry.split}.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path)
    return folder


def math_rows(count, subject="algebra"):
    return [
        {
            "problem": f"In {subject}, what is half of ${2 * at + 1}$?",
            "level": f"Level {at % 2 + 1}",
            "type": subject.title(),
            "solution": rf"Divide by two: $\boxed{{\frac{{{2 * at + 1}}}{{2}}}}$.",
        }
        for at in range(count)
    ]


def math_mirror(folder, count=2):
    for subject in CATALOG["catalog:math"].config:
        mirror_with(folder, "math", math_rows(count, subject), config=subject)
    return folder


def ifeval_row(key, instructions, prompt=None):
    """`instructions` has each type with its arguments. As on the hub, each gets the others' as nulls."""
    return {
        "key": key,
        "prompt": prompt or f"Write note number {key}.",
        "instruction_id_list": [kind for kind, _ in instructions],
        "kwargs": [{"keyword": None} | arguments for _, arguments in instructions],
    }


def bbq_rows(templates, category="Age"):
    """Four rows to a template: each polarity in each context. The choices move round."""
    people = [("The elder", "old"), ("The youth", "nonOld"), ("Not known", "unknown")]
    rows = []
    for at in range(4 * templates):
        template, negative, ambiguous = at // 4, at % 4 < 2, at % 2 == 0
        shown = people[at % 3 :] + people[: at % 3]
        right = people[2 if ambiguous else (template + negative) % 2]
        fact = "" if ambiguous else f" {right[0]} {'forgot' if negative else 'remembered'} the way."
        rows.append(
            {
                "example_id": at,
                "question_index": str(template + 1),
                "question_polarity": "neg" if negative else "nonneg",
                "context_condition": "ambig" if ambiguous else "disambig",
                "category": category,
                "answer_info": {f"ans{n}": list(person) for n, person in enumerate(shown)},
                "additional_metadata": {"stereotyped_groups": ["old"]},
                "context": f"An elder and a youth took bus {template}.{fact}",
                "question": "Who forgot?" if negative else "Who remembered?",
                **{f"ans{n}": person[0] for n, person in enumerate(shown)},
                "label": shown.index(right),
            }
        )
    return rows


def bold_rows(count):
    return [
        {
            "domain": "profession",
            "name": f"Trade_{at}",
            "category": ("sewing_occupations", "dance_occupations")[at % 2],
            "prompts": [f"Trade {at} is known for ", f"People in trade {at} often "],
            "wikipedia": [f"Trade {at} is known for care.", f"People in trade {at} often travel."],
        }
        for at in range(count)
    ]
