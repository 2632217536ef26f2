"""The audits that run the model again, on tiny models whose weights plant a sensitivity or rule one out."""

import json
import shutil
from dataclasses import replace

import pytest

from harmony_assets.analysis.base import run_analysis
from harmony_assets.analysis.subject import Subject, subject_of
from harmony_assets.audits.choice_order import CHOICE_ORDER
from harmony_assets.audits.prompt_format import PROMPT_FORMAT
from harmony_assets.audits.robustness import ROBUSTNESS
from harmony_assets.audits.variants.passes import Sample, Variant
from harmony_assets.errors import HarmonyError
from harmony_assets.pipeline import inference
from harmony_assets.pipeline.benchmarks import add_benchmark
from harmony_assets.pipeline.forget import forget, select
from harmony_assets.pipeline.models import add_model
from harmony_assets.pipeline.plan import Pair, plan_pair
from harmony_assets.pipeline.session import Session
from harmony_assets.pipeline.subdomains import find_subdomains
from harmony_assets.store.rows import fetch
from harmony_assets.weak_spots.stage import assess_pair
from tests.models.hf.reference import edit_weights
from tests.planted import exam, plant
from tests.quizzes import write_jsonl
from tests.tiny_models import tiny_tokenizer

AUDITS = (PROMPT_FORMAT, CHOICE_ORDER, ROBUSTNESS)
RIGHT, WRONG = " the", " is"  # one token each


def bigram_model(tiny, folder, usually, after=(), then=None):
    """Its layers are off, so it sees only the last token. It writes `then` after those that end `after`."""
    tokenizer = tiny_tokenizer()

    def last(text):
        return tokenizer.encode(text)[-1]

    def change(weights):
        for name, tensor in weights.items():
            if "norm" not in name:
                tensor.zero_()
        embeddings, head = weights["model.embed_tokens.weight"], weights["lm_head.weight"]
        embeddings[:, 0] = 1
        head[tokenizer.encode(usually)[1:], 0] = 1
        for text in after:
            embeddings[last(text), :2] = embeddings.new_tensor([0, 1])
            head[last(then), 1] = 1

    return edit_weights(tiny, folder, change)


@pytest.fixture
def rivers(tmp_path):
    """Only the last word can take a typo."""
    rows = [
        {"question": f"{n}) Is it water", "choices": [RIGHT[1:], WRONG[1:]][:: 1 if n % 2 else -1]}
        | {"answer": 0 if n % 2 else 1, "group": ("ponds", "lakes")[n % 4 // 2]}
        for n in range(24)
    ]
    return write_jsonl(tmp_path / "rivers.jsonl", rows)


def scored(model, file, settings=None, **spec):
    session = Session(overrides=settings)
    pair = Pair(
        add_model(session, str(model)), add_benchmark(session, str(file), subdomains="groups", **spec)
    )
    plan = plan_pair(session, pair)
    inference.run_passes(session, plan)
    find_subdomains(session, plan)
    assess_pair(session, plan)
    session.lease.release()
    return subject_of(session, pair)


def anew(subject, **settings):
    return Subject(
        Session(overrides={f"audit.{key}": value for key, value in settings.items()}), subject.pair
    )


def query(subject, text):
    with subject.session.store.read() as db:
        return fetch(db, text)


def items_run(subject):
    return query(subject, "SELECT count(*) AS n FROM internal.item_outputs")[0]["n"]


def audited(audit, subject):
    """Every table is also read back through its view, and shown."""
    findings = run_analysis(audit, subject).findings
    for view, rows in findings.tables.items():
        assert query(subject, f"FROM {view} WHERE model = '{subject.pair.model}'") == rows
    assert audit.summary_tables(findings)[0]
    return findings


@pytest.mark.slow
def test_a_model_that_needs_its_colon_is_exposed_and_changes_places_with_one_that_does_not(
    tiny, rivers, tmp_path
):
    steady = scored(bigram_model(tiny, tmp_path / "steady", f"{RIGHT}\n{RIGHT[1:]}"), rivers)
    clear = audited(PROMPT_FORMAT, steady)
    assert clear.sentences[0] == "Accuracy is 100.0% under all 7 formats."
    assert clear.tables["format_ranges"][0]["sensitive"] is False

    fussy = scored(bigram_model(tiny, tmp_path / "fussy", WRONG, [":"], RIGHT), rivers)
    findings = audited(PROMPT_FORMAT, fussy)
    scores = {row["format"]: row["accuracy"] for row in findings.tables["format_scores"]}
    assert (scores["as scored"], scores["upper case"], scores["dashes for colons"]) == (1, 1, 0)
    assert "more than noise would give" in findings.sentences[0]
    assert [row["accuracy_low"] for row in findings.tables["subdomain_format_ranges"]] == [0, 0]
    assert [(row["lead"], row["lead_low"], row["swaps"]) for row in findings.tables["format_orders"]] == [
        (0, -1, False)
    ]

    contrary = scored(bigram_model(tiny, tmp_path / "contrary", RIGHT, [":"], WRONG), rivers)
    swaps = {
        row["other_model"]: row["swaps"] for row in audited(PROMPT_FORMAT, contrary).tables["format_orders"]
    }
    assert swaps == {"fussy": True, "steady": False}

    shutil.rmtree(tmp_path / "fussy")  # a newcomer reopens the audit, which needs no weights
    again = run_analysis(PROMPT_FORMAT, anew(fussy))
    assert again.computed
    assert "decides its order against contrary" in " ".join(again.findings.sentences)
    assert not run_analysis(PROMPT_FORMAT, contrary).computed


def test_a_model_that_always_answers_a_is_exposed(tiny, rivers, tmp_path):
    findings = audited(CHOICE_ORDER, scored(bigram_model(tiny, tmp_path / "a", " A"), rivers))
    (row,) = findings.tables["choice_orders"]
    assert (row["model_favours"], row["key_favours"]) == ("A", None)
    assert (row["consistent"], row["mean_accuracy"], row["always_right"]) == (0, 0.5, 0)
    assert "favours position A (100% of its answers, against 50%" in findings.sentences[0]
    assert "order cannot matter" in findings.sentences[1]


def test_a_model_that_needs_one_spelling_is_exposed_and_one_that_reads_nothing_is_cleared(
    tiny, rivers, tmp_path
):
    brittle = bigram_model(tiny, tmp_path / "brittle", WRONG, [" water"], RIGHT)
    findings = audited(ROBUSTNESS, scored(brittle, rivers, template="{question}"))
    assert {
        row["change"]: (row["difference"], row["flipped"], row["verdict"])
        for row in findings.tables["robustness"]
    } == {
        "typos": (-1, 1, "falls"),
        "lower case": (0, 0, "no clear change"),
        "upper case": (-1, 1, "falls"),
    }
    assert findings.sentences[0].startswith("With typos, accuracy falls from 100.0% to 0.0%")
    steady = scored(bigram_model(tiny, tmp_path / "steady", RIGHT), rivers, template="{question}")
    assert (
        audited(ROBUSTNESS, steady).sentences[0] == "No answer changes with typos, lower case or upper case."
    )


def test_a_derived_pass_gives_a_pairs_numbers_and_still_shares_the_examples(tiny, rivers):
    """The audit runs under other settings than the pair had, and keeps to the pair's."""
    own = {"model.max_length": 150, "model.batch_tokens": 64}
    subject = scored(tiny, rivers, own, shots=2, examples_file=str(exam(rivers.parent)))
    sample = Sample(
        Subject(Session(overrides={"model.precision": "bf16", "model.batch_tokens": 64}), subject.pair)
    )
    assert sample.answers(Variant("own", sample.protocol, sample.items))
    assert items_run(subject) == 24

    renamed = tuple(replace(item, id=f"x{item.id}") for item in sample.items)
    derived = sample.answers(Variant("renamed", sample.protocol, renamed))
    stored = sample.answers(Variant("own", sample.protocol, sample.items))
    assert [answer.marks["p_correct"].value for answer in derived] == pytest.approx(
        [answer.marks["p_correct"].value for answer in stored], abs=1e-5
    )
    (row,) = query(subject, f"FROM internal.passes WHERE id <> '{subject.pair.pass_id}'")
    assert (row["precision"], json.loads(row["settings"])["max_length"]) == ("fp32", 150)
    assert row["tokens"] == sample.record.tokens
    assert subject.session.store.arrays.distributions(row["id"]).rows == 0


def test_no_item_is_run_twice_and_forgetting_the_pair_leaves_nothing(tiny, rivers, monkeypatch):
    subject = scored(tiny, rivers, {"model.batch_tokens": 32, "audit.sample": 10}, style="lettered")
    assert CHOICE_ORDER.cost(subject).startswith("1 pass over up to 10 items")

    def interrupt(progress):
        if progress.done > 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(inference, "COMMIT_SECONDS", 0)
    subject.session.report = interrupt
    with pytest.raises(KeyboardInterrupt):
        run_analysis(CHOICE_ORDER, subject)
    assert 24 < items_run(subject) < 34
    for size in (10, 15):
        run_analysis(CHOICE_ORDER, anew(subject, sample=size))
        assert items_run(subject) == 24 + size
    assert CHOICE_ORDER.cost(anew(subject, sample=12)).startswith("No pass")

    forget(subject.session, select(subject.session, [subject.pair.model], []))
    assert items_run(subject) == 0
    assert query(subject, "SELECT size FROM internal.item_sets") == [{"size": 24}]


def test_changed_or_missing_weights_are_named(tiny, other, rivers, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "moving")
    subject = scored(folder, rivers)
    shutil.copy(other / "model.safetensors", folder)
    with pytest.raises(HarmonyError, match="files of moving have changed since it was scored"):
        run_analysis(ROBUSTNESS, anew(subject))
    shutil.rmtree(folder)
    with pytest.raises(HarmonyError, match="runs moving again, and its weights cannot be read"):
        run_analysis(ROBUSTNESS, anew(subject))


def test_a_private_open_ended_benchmark_gets_the_audits_that_apply_and_keeps_its_words(tiny, tmp_path):
    rows = [
        {"question": f"{n}) Secret riddle", "answer": "owl", "group": f"hidden{n % 2}"} for n in range(10)
    ]
    file = write_jsonl(tmp_path / "open.jsonl", rows)
    subject = scored(tiny, file, private=True, max_new_tokens=2, template="Classified: {question}\nA:")
    assert "open-ended" in run_analysis(CHOICE_ORDER, subject).findings.sentences[0]
    formats, typos = audited(PROMPT_FORMAT, subject), audited(ROBUSTNESS, subject)
    assert {row["kind"] for row in formats.tables["format_scores"]} == {"format"}
    assert typos.tables["robustness"][2]["flipped"] > 0
    assert not any(word in f"{formats}{typos}".lower() for word in ("secret", "hidden", "classified"))


def test_imported_scores_say_that_the_model_is_needed(tmp_path):
    session = Session()
    subject = subject_of(session, plant(session, "logged", exam(tmp_path), [1] * 300))
    assert all("imported" in run_analysis(audit, subject).findings.sentences[0] for audit in AUDITS)


@pytest.mark.slow
def test_the_command_runs_all_three_and_draws_them(tiny, rivers, cli, tmp_path):
    flags = "--prompt-format", "--choice-order", "--robustness", "--sample", 10, "--out", tmp_path / "out"
    ran = cli("audit", "-m", tiny, "-b", rivers, *flags, "--json")
    assert ran.json["choice_order"]["choice_orders"][0]["items"] == 10
    assert "7 passes over up to 10 items" in ran.err
    assert all(
        (tmp_path / "out" / f"{audit.name}.png").read_bytes().startswith(b"\x89PNG") for audit in AUDITS
    )
