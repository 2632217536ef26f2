"""Made-up exams and pools. A text has three of its topic's words, among common ones and two of its own."""

import random
import string

from tests.planted import plant
from tests.quizzes import write_jsonl
from tests.weak_spots.topics import WORDS

TOPICS = list(WORDS)
COMMON = "which what how does the a of in to by with from when most often best explains shows follows".split()  # noqa: SIM905
N = 400


def sentence(topic, draw):
    own = ["".join(draw.choices(string.ascii_lowercase, k=7)) for _ in range(2)]
    words = [*draw.sample(WORDS[topic].split(), 4), *draw.choices(COMMON, k=5), *own]
    return " ".join(draw.sample(words, len(words))) + "?"


def exam_rows(n=N, seed=0, *, grouped=True):
    draw = random.Random(seed)
    return [
        {"id": f"s{seed}q{at}", "question": sentence(topic, draw), "choices": ["yes", "no"], "answer": at % 2}
        | ({"subject": topic} if grouped else {})
        for at in range(n)
        for topic in [TOPICS[at % len(TOPICS)]]
    ]


def scores(weak=("law",), n=N):
    """Exactly a fifth right in the weak topics, and nine tenths in the others."""
    return [at // 5 % 10 < (2 if TOPICS[at % 5] in weak else 9) for at in range(n)]


def planted_exam(session, folder):
    file = write_jsonl(folder / "exam.jsonl", exam_rows())
    plant(session, "model", file, scores())
    plant(session, "twice-weak", file, scores(("law", "stars")))
    plant(session, "even", file, scores(()))
    plant(session, "model", write_jsonl(folder / "bare.jsonl", exam_rows(grouped=False)), scores())


def pool_rows(n=500, seed=7):
    """The topic is in `source`, a column that is not read as text."""
    draw = random.Random(seed)
    return [{"text": sentence(TOPICS[at % 5], draw), "source": TOPICS[at % 5]} for at in range(n)]
