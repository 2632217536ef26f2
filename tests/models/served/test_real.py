"""Real servers beside the local back end, all with SmolLM2-135M-Instruct."""

import pytest

from measurements.served import compare
from tests.docs.pages import ROOT
from tests.models.served import real
from tests.quizzes import write_jsonl

BASICS = str(ROOT / "examples" / "basics.csv")
CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Peru": "Lima"}


@pytest.fixture
def capitals(tmp_path):
    rows = [
        {"question": f"What is the capital of {land}?", "answer": city} for land, city in CAPITALS.items()
    ]
    return str(write_jsonl(tmp_path / "capitals.jsonl", rows))


def test_transformers_serve_writes_what_the_local_back_end_does(cli, tmp_path, capitals):
    with real.transformers_serve() as (url, name):
        home, short = tmp_path / "home", {"max_new_tokens": 10}
        assert compare(home, url, name, capitals, **short) == (4, 4, 4)
        assert compare(home, url, name, BASICS, style="written", chat=True, limit=3, **short) == (3, 3, 3)
        command = "score", "-m", f"openai:{name}", "--base-url", url
        (result,) = cli(*command, "-b", capitals, "--max-new-tokens", 10, "--json").json
        assert result["protocol"] == "generate"
        assert cli(*command, "-b", BASICS, "--dry-run", "--json").json[0]["protocol"] == "written"
        assert "at any temperature" in cli(*command, "-b", capitals, "--temperature", 0.7).err


@pytest.mark.slow
@real.needs_llama
def test_llama_server_is_scored_by_its_letters_as_the_local_back_end_is(cli, tmp_path, capitals):
    with real.llama_server(tmp_path) as (url, name):
        assert compare(tmp_path / "home", url, name, capitals, max_new_tokens=10) == (4, 4, 4)
        assert compare(tmp_path / "home", url, name, BASICS, style="lettered", limit=30) == (30, 30, 30)
        command = "score", "-m", f"openai:{name}", "--base-url", url, "-b", BASICS, "--limit", 30, "--json"
        assert cli(*command).json[0]["protocol"] == "lettered.top-letters"
