import pytest

from tests.quizzes import write_jsonl
from tests.scripted import scripted


@pytest.fixture
def define(tmp_path):
    """Writes harmony.toml with the one scorer `good`."""

    def write(*lines):
        (tmp_path / "home").mkdir(exist_ok=True)
        (tmp_path / "home" / "harmony.toml").write_text("\n".join(("[scorers.good]", *lines)))

    return write


@pytest.fixture
def writing(tmp_path, monkeypatch):
    """Gives the command that scores a model with these replies, on bare prompts, and what it is asked."""

    def stage(replies, name="writer"):
        rows = [{"prompt": f"Task {at}", "category": "ab"[at % 2]} for at in range(len(replies))]
        model, asked = scripted(monkeypatch, name, lambda prompt: replies[int(prompt.item_id)])
        file = write_jsonl(tmp_path / "tasks.jsonl", rows)
        return ("score", "-m", model, "-b", file, "--scorer", "good", "--json"), asked

    return stage
