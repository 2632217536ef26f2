"""Small made-up benchmarks, whose groups differ in their letters."""

import json
import random
import string

ALPHABETS = {
    "lower": string.ascii_lowercase,
    "upper": string.ascii_uppercase,
    "other": string.digits + "+-*/=<>()%#",
}


def quiz_rows(n, seed=0):
    draw, rows = random.Random(seed), []
    for position in range(n):
        group = list(ALPHABETS)[position % len(ALPHABETS)]
        words = ["".join(draw.sample(ALPHABETS[group], draw.randint(3, 4))) for _ in range(5)]
        question = " ".join(words[:2]) + "?"
        rows.append(
            {
                "id": f"q{position}",
                "question": question,
                "choices": words[2:],
                "answer": draw.randrange(3),
                "group": group,
            }
        )
    return rows


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path
