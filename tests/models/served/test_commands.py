"""Served models wherever a model is named, and what may and may not reach a server."""

import shlex

import pytest

from harmony_assets import score
from harmony_assets.models.served.endpoint import Endpoint
from tests.models.served.sums import adding, number_in, sums_asked
from tests.models.served.toy import Toy
from tests.quizzes import quiz_rows, write_jsonl

KEY = "sk-zzsecret"


@pytest.fixture
def configure(tmp_path):
    def write(**tables):
        lines = [
            f"[{name.replace('__', '.')}]\n" + "\n".join(f"{key} = {value!r}" for key, value in keys.items())
            for name, keys in tables.items()
        ]
        (tmp_path / "home").mkdir(exist_ok=True)
        (tmp_path / "home" / "harmony.toml").write_text("\n".join(lines).replace("True", "true"))

    return write


def said(ran):
    return " ".join((ran.out + ran.err).split())


def test_served_models_are_scored_compared_audited_and_reported(serve, configure, cli, sql, quiz, tmp_path):
    exact, other, chat = serve("vllm"), serve("sglang", Toy(1)), serve("openai")
    exact.fault = lambda _, body: (400, b"Too long", {}) if quiz_rows(2)[1]["question"] in str(body) else None
    configure(
        models__staging={"base_url": other.url, "model": "toy", "family": "toys"},
        models__vendor={"base_url": chat.url, "model": "toy", "input_price": 1, "output_price": 4},
    )
    named = "-m", "openai:toy", "--base-url", exact.url, "-m", "staging", "-m", "vendor"
    first, second, third = cli("score", *named, "-b", quiz, "--json").json
    assert [one["model"] for one in (first, second, third)] == ["openai:toy", "staging", "vendor"]
    assert (first["n"], first["subdomain_source"], first["precision"]) == (89, "groups", "as served")
    assert "1 of 90 requests failed" in first["flags"]["failed_requests"]
    assert "letters' top log-probabilities" in third["flags"]["served"]
    assert sql("select item_id, reason from failed_requests") == [
        {"item_id": "q1", "reason": "HTTP 400: Too long"}
    ]
    assert sql("select model from costs where cost > 0") == [{"model": "vendor"}]
    assert "toy-2026" in str(sql("select reported from served_models where model = 'vendor'"))
    assert cli("compare", "openai:toy", "staging", "--json").json["benchmarks"][0]["overall"]["size"] == 89
    assert "different protocols" in said(cli("compare", "staging", "vendor"))
    for model in ("staging", "vendor"):
        audited = cli("audit", "-m", model, "-b", "quiz", "--all", "--sample", 12)
        assert audited.code == 0, audited.err
    assert cli("report").code == 0
    assert cli("score", "-m", "openai:toy", "-b", "quiz", "--json").json[0]["scored_at"] == first["scored_at"]


def test_with_no_groups_the_words_give_subdomains_and_the_printed_command_works(serve, cli, tmp_path):
    from harmony_assets.pipeline.session import Session
    from harmony_assets.report.provenance import reproducing_command
    from harmony_assets.store import names, results

    rows = [{key: value for key, value in row.items() if key != "group"} for row in quiz_rows(60)]
    file, server = write_jsonl(tmp_path / "plain.jsonl", rows), serve("vllm")
    (result,) = score("openai:toy", file, base_url=server.url, revision="7")
    assert (result.model, result.subdomain_source, result.flags.get("served")) == (
        "openai:toy@7",
        "ngrams",
        None,
    )
    assert result.k > 1
    store = (session := Session()).store
    facts = names.models(store)[result.model], names.benchmark_specs(store)["plain"]
    command = reproducing_command(session, *facts, *results.scored_pairs(store, [result.model]), result)
    assert cli(*shlex.split(command)[1:], "--json").json[0]["result_id"] == result.result_id
    assert score(result.model, "plain", base_url=server.url)[0].model == result.model


def test_a_stand_in_gives_subdomains_under_the_usual_protocol(home, serve, cli, tiny, quiz, loads):
    command = "score", "-m", "openai:toy", "--base-url", serve("openai").url, "-b", quiz
    (result,) = cli(*command, "--subdomains-from", tiny, "--json").json
    assert (result["subdomain_source"], loads) == ("model:tiny", [])


def test_a_key_goes_to_its_own_address_and_nowhere_else(serve, configure, cli, sums, tmp_path, monkeypatch):
    writer, judge = (
        serve("openai", adding(), key=KEY),
        serve("vllm", Toy(writes=lambda _: "Score: 5"), key="own"),
    )
    elsewhere = serve("vllm")
    configure(
        models__judge={"base_url": judge.url, "model": "toy", "api_key_env": "JUDGE_KEY"},
        scorers__good={"judge": "judge", "rubric": "Is it right?"},
    )
    command = "score", "-m", "openai:toy", "--base-url", writer.url, "-b", sums, "--scorer", "good"
    monkeypatch.setenv("OPENAI_BASE_URL", elsewhere.url)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Key: {KEY}")
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}-old")
    runs = [cli(*command)]
    assert "JUDGE_KEY, which should hold the key" in said(runs[-1])
    monkeypatch.setenv("JUDGE_KEY", "own")
    runs.append(cli(*command))
    assert "refuses the key in OPENAI_API_KEY" in said(runs[-1])
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    writer.fault = lambda _, body: (401, {"error": {"message": KEY}}, {}) if number_in(body) == 1 else None
    runs.append(cli(*command))
    assert "refuses the key" in said(runs[-1])
    writer.fault = lambda _, body: (
        (400, {"error": {"message": f"Not for {KEY}"}}, {}) if number_in(body) == 1 else None
    )
    runs.append(cli(*command, "--json"))
    assert (runs[-1].json[0]["n"], runs[-1].json[0]["accuracy"]) == (39, 1)
    writer.fault = lambda path, _: (307, b"", {"location": elsewhere.url + path.removeprefix("/v1")})
    runs.append(cli(*command))
    assert "redirects to another address" in said(runs[-1])
    runs.append(
        cli("score", "-m", "openai:toy", "--base-url", writer.url.replace("//", f"//me:{KEY}@"), "-b", sums)
    )
    assert runs[-1].code == 1
    assert elsewhere.requests == []
    assert KEY not in str(judge.requests) + "".join(map(said, runs))
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("url", "here"),
    [
        ("http://127.0.0.2:8/v1", True),
        ("http://[::1]/v1", True),
        ("http://localhost/v1", True),
        ("http://localhost.example/v1", False),
        ("http://127.0.0.1.example/v1", False),
        ("http://192.0.2.1/v1", False),
    ],
)
def test_only_loopback_is_this_machine(url, here):
    assert Endpoint("toy", url).is_on_this_machine == here


def test_a_private_benchmark_leaves_this_machine_only_with_consent(serve, configure, cli, sums, monkeypatch):
    monkeypatch.setattr(Endpoint, "is_on_this_machine", False)
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
    writer, judge = serve("vllm", adding()), serve("vllm", Toy(writes=lambda _: "Score: 5"))
    configure(
        models__judge={"base_url": judge.url, "model": "toy"},
        scorers__good={"judge": "judge", "rubric": "Is it right?"},
    )
    command = "score", "-m", "openai:toy", "--base-url", writer.url, "-b", sums, "--private"
    assert "Give --allow-private" in said(cli(*command))
    assert "allow_private = true in [models.judge]" in said(
        cli(*command, "--allow-private", "--scorer", "good")
    )
    assert sums_asked(writer) == []
    writer.fault = lambda _, body: (400, str(body).encode(), {}) if "Sum" in str(body) else None
    assert "Sum " not in said(cli(*command, "--allow-private"))
    logs = [path for path in (sums.parent / "home" / "dagster_home").rglob("*") if path.is_file()]
    assert any(b"have failed" in path.read_bytes() for path in logs)
    assert not any(b"Question: Sum" in path.read_bytes() for path in logs)
    writer.fault = None
    ran = cli(*command, "--allow-private", "--titles-by", "judge", "--json")
    assert (ran.json[0]["accuracy"], sums_asked(judge)) == (1, [])


def test_a_dry_run_sends_no_item_and_its_bounds_hold(serve, cli, sql, sums):
    server = serve("vllm", adding())
    command = "score", "-m", "openai:toy", "--base-url", server.url, "-b", sums
    command += ("--input-price", 1000, "--output-price", 2000)
    (work,) = cli(*command, "--dry-run", "--json").json
    assert (work["prompts"], work["estimate"]["written_tokens"], sums_asked(server)) == (40, 40 * 64, [])
    assert "No item was sent" in cli(*command, "--dry-run").out
    assert "at your prices" in said(cli(*command))
    (spent,) = sql("from costs")
    assert work["estimate"]["read_tokens"] == pytest.approx(
        spent["tokens"] - spent["written_tokens"], rel=0.3
    )
    assert work["estimate"]["least_cost"] < spent["cost"] < work["estimate"]["most_cost"]
    assert cli(*command, "--dry-run", "--json").json[0]["prompts"] == 0


def test_watched_versions_are_scored_at_the_endpoint_that_they_name(serve, configure, cli, sums, tmp_path):
    from harmony_assets.pipeline.session import Session
    from harmony_assets.tracking.client import connect

    server = serve("vllm", adding())
    configure(
        models__staging={"base_url": server.url, "model": "toy"},
        watch={"benchmarks": [str(sums)], "models": ["adder"]},
    )
    client, tags = connect(Session().workspace), {"harmony.endpoint": "staging"}
    client.create_registered_model("adder")
    for toy in (adding(), Toy(1, writes=lambda _: "No idea.")):
        server.model = toy
        client.create_model_version("adder", str(tmp_path / "weights-elsewhere"), tags=tags)
        (result,) = cli("watch", "--once", "--json").json
    assert (result["model"], result["accuracy"]) == ("openai:toy@adder/2", 0)
    assert client.get_model_version("adder", "1").tags["accuracy/sums"] == "1.0000"
    assert client.get_model_version("adder", "2").tags["regression/sums"] == "regressed"
    client.create_model_version("adder", str(tmp_path), tags={"harmony.endpoint": server.url})
    assert "names no served model" in said(cli("watch", "--once"))


def test_a_model_gives_titles_once_and_the_result_says_so(home, serve, configure, cli, tiny, quiz):
    titles = iter(["**Title:** Odd words", "Odd words", "Bell\a", *(f'"Kind {at}."' for at in range(40))])
    server = serve("vllm", Toy(writes=lambda prompt: next(titles) if "title" in prompt else "Hi."))
    configure(models__namer={"base_url": server.url, "model": "toy", "concurrency": 1})
    command = "score", "-m", tiny, "-b", quiz, "--json"
    (before,) = cli(*command).json
    (titled,) = cli(*command, "--titles-by", "namer").json
    names = [part["name"] for part in titled["subdomains"]]
    assert names[:3] == ["Odd words", *(part["name"] for part in before["subdomains"][1:3])]
    assert "model-written, by namer" in titled["flags"]["model_written_titles"]
    asked = sum("title" in str(body) for _, body, _ in server.requests)
    assert cli(*command, "--titles-by", "namer").json[0]["subdomains"] == titled["subdomains"]
    assert sum("title" in str(body) for _, body, _ in server.requests) == asked >= len(names)
    for number in range(len(names)):
        cli("rename", "-m", "tiny", "-b", "quiz", "--subdomain", number, f"Mine {number}")
    assert "model_written_titles" not in cli(*command).json[0]["flags"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("-m", "openai:toy"), "openai:toy has no address"),
        (("-m", "toy", "--base-url", "URL"), "--base-url is for a model that is named openai:NAME"),
        (("-m", "openai:toy", "--base-url", "localhost:8000"), "such as http://127.0.0.1:8000/v1"),
        (("-m", "openai:tyo", "--base-url", "URL"), "Its models are toy"),
        (("-m", "openai:toy", "--base-url", "URL/more"), "mostly ends in /v1"),
        (("-m", "openai:toy", "--base-url", "URL", "--input-price", "1"), "Give both"),
        (("-m", "openai:toy", "--base-url", "STOPPED"), "does not answer"),
    ],
)
def test_a_wrong_name_or_address_is_explained(serve, cli, sums, options, message):
    server, stopped = serve("vllm"), serve("vllm")
    stopped.stop()
    words = (word.replace("URL", server.url).replace("STOPPED", stopped.url) for word in options)
    ran = cli("score", *words, "-b", sums)
    assert (ran.code, message in said(ran)) == (1, True), ran.err


def test_dagsters_job_scores_a_served_model_by_its_tables_name(serve, configure, sql, sums):
    from harmony_assets import dagster_definitions

    configure(models__staging={"base_url": serve("vllm", adding()).url, "model": "toy"})
    config = {"ops": {"harmony_score_pairs": {"config": {"models": ["staging"], "benchmarks": [str(sums)]}}}}
    assert (
        dagster_definitions().resolve_job_def("harmony_score").execute_in_process(run_config=config).success
    )
    assert sql("select model, accuracy from scores") == [{"model": "staging", "accuracy": 1}]


def test_a_dry_run_counts_what_a_judge_is_then_asked(serve, configure, cli, sums):
    writer, judge = serve("vllm", adding()), serve("vllm", Toy(writes=lambda _: "Score: 5"))
    configure(
        models__judge={"base_url": judge.url, "model": "toy"},
        scorers__good={"judge": "judge"},
        scorers__good__rubric={"tone": "Is it kind?", "facts": "Is it right?"},
    )
    command = "score", "-m", "openai:toy", "--base-url", writer.url, "-b", sums, "--scorer", "good"

    def left():
        works = cli(*command, "--dry-run", "--json").json
        return [(work["role"], work["estimate"]["requests"]) for work in works]

    def judged():
        return sum("Is it " in str(request) for request in judge.requests)

    assert (left(), judged()) == ([("scored", 40), ("judge", 80)], 0)
    assert cli(*command).code == 0
    assert (left(), judged()) == ([("scored", 0)], 80)
