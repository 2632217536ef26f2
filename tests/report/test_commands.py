"""A command that a card prints gives the result that it stands under."""

import shlex

import pytest
from markdown_it import MarkdownIt

from tests.quizzes import quiz_rows, write_jsonl


def printed(cli, *options):
    (block,) = [
        token
        for token in MarkdownIt().parse(cli("report", "--card", "model", *options).out)
        if token.type == "fence"
    ]
    return shlex.split(block.content)[1:]


def test_an_imports_command_has_its_similarity_its_reading_and_its_settings(cli, tmp_path, monkeypatch):
    rows = [
        {"item": row["id"], "asked": row["question"], "strict": at % 2, "lenient": int(at % 5 > 0)}
        for at, row in enumerate(quiz_rows(90))
    ]
    file = write_jsonl(tmp_path / "t.jsonl", rows)
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "harmony.toml").write_text(
        "[clustering]\nmax_k = 2\nmin_k = 2\n[statistics]\nbandwidth = 0.3"
    )
    options = "--score-column", "lenient", "--question-column", "asked", "--similarity", "ngrams"
    (first,) = cli("import", file, "-m", "a", *options, "--json").json
    assert (first["accuracy"], first["k"], first["subdomain_source"]) == (0.8, 2, "ngrams")
    command = [str(file) if word == "LOGS" else word for word in printed(cli)]
    monkeypatch.setenv("HARMONY_HOME", str(tmp_path / "elsewhere"))
    assert cli(*command, "--json").json[0]["result_id"] == first["result_id"]


def test_the_command_holds_against_settings_that_changed_since(home, cli, tiny, quiz):
    template = "`Q`:  {question}\\n|A|:"
    (first,) = cli("score", "-m", tiny, "-b", quiz, "--limit", 60, "--template", template, "--json").json
    (home / "harmony.toml").write_text('[model]\nmax_length = 8\n[graph]\nsimilarity = "ngrams"\ntau = 2.0')
    (again,) = cli(*printed(cli, "-b", first["benchmark"]), "--json").json
    assert (again["benchmark"], again["result_id"]) == (first["benchmark"], first["result_id"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "max_k=3"], "as in clustering.max_k=10"),
        (["--set", "clustering.maxk=3"], "Did you mean clustering.max_k?"),
        (["--set", "clustering.maxk="], "Did you mean clustering.max_k?"),
        (["--set", "clustering.max_k=many"], "clustering.max_k cannot be 'many'"),
        (["--set", "statistics.bandwidth=1", "--bandwidth", "2"], "given twice"),
    ],
)
def test_a_setting_that_cannot_be_used_is_refused(cli, options, message):
    ran = cli("score", "-m", "a", "-b", "b", *options)
    assert (ran.code, message in " ".join(ran.err.split())) == (1, True)
