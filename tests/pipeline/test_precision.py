"""Which precision a pass gets. A CPU stands in for the GPU, and says that it is one."""

import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from harmony_assets import score
from harmony_assets.models.hf import devices, scorer
from harmony_assets.pipeline import inference
from harmony_assets.pipeline.plan import plan_pair
from harmony_assets.pipeline.request import register
from harmony_assets.pipeline.session import Session
from harmony_assets.pipeline.writer import Writer
from harmony_assets.records import Membership
from harmony_assets.store import passes
from harmony_assets.store.watched import save_membership
from tests.quizzes import quiz_rows, write_jsonl
from tests.tiny_models import tiny_checkpoint


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    folder = tmp_path_factory.mktemp("halves")
    return [tiny_checkpoint(folder / name, seed=seed, dtype="bfloat16") for seed, name in enumerate("abc")]


@pytest.fixture
def short(tmp_path):
    return write_jsonl(tmp_path / "short.jsonl", quiz_rows(12))


@pytest.fixture
def gpu(monkeypatch):
    """Call it to move to a machine with a GPU that has these precisions."""

    def move(*offered):
        load = scorer.load_scorer

        def load_there(checkpoint, settings):
            loaded = load(checkpoint, settings)
            loaded.device = "mps"
            return loaded

        monkeypatch.setattr(devices, "offered_precisions", lambda _: offered or ("fp32", "bf16", "fp16"))
        monkeypatch.setattr(scorer, "load_scorer", load_there)

    return move


def planned(model, benchmark, precision=None):
    session = Session(overrides={"model.precision": precision})
    (pair,) = register(session, [str(model)], [str(benchmark)])
    return session, plan_pair(session, pair)


def chosen(model, benchmark, precision=None):
    return planned(model, benchmark, precision)[1].own.record.precision


def run(model, benchmark, precision=None):
    session, plan = planned(model, benchmark, precision)
    inference.run_passes(session, plan)
    return passes.find_pass(session.store, plan.own.id).precision


def watch(model, rank, benchmark, baseline=None):
    session, _ = planned(model, benchmark)
    save_membership(session.store, Membership(model.name, "run", rank, rank, baseline, None, 1))


def test_the_cpu_runs_in_fp32_unless_another_is_asked_for(halves, short):
    assert run(halves[0], short, "fp16") == "fp16"
    assert chosen(halves[0], short) == "fp32"


def test_a_new_pair_on_a_gpu_gets_the_checkpoints_own_if_the_device_has_it(
    halves, tiny, short, gpu, tmp_path
):
    gpu()
    fp16 = tiny_checkpoint(tmp_path / "fp16", dtype="float16")
    assert [chosen(model, short) for model in (halves[0], fp16, tiny)] == ["bf16", "fp16", "fp32"]
    gpu("fp32", "fp16")
    assert [chosen(model, short, "auto") for model in (halves[0], fp16)] == ["fp32", "fp16"]


def test_a_begun_fp32_pass_is_kept_on_a_gpu_unless_another_is_asked_for(halves, short, quiz, gpu):
    session, plan = planned(halves[0], short)
    passes.add_items(session.store, plan.own.record, 0, [passes.ScoredItem({})])
    gpu()
    assert planned(halves[0], short)[1].own.id == plan.own.id
    assert [chosen(halves[0], short, asked) for asked in ("auto", "fp16")] == ["bf16", "fp16"]
    assert chosen(halves[0], quiz) == "bf16"


def test_a_pass_that_a_gpu_began_keeps_its_precision_when_the_cpu_finishes_it(halves, short):
    session, plan = planned(halves[0], short, "bf16")
    begun = replace(plan.own.record, device="cuda:0", peak_device_bytes=1)
    passes.add_items(session.store, begun, 0, [passes.ScoredItem({})])
    assert run(halves[0], short) == "bf16"
    assert (passes.find_pass(session.store, begun.id).device, chosen(halves[0], short)) == ("cpu", "bf16")


def test_a_run_begun_in_fp32_stays_so_on_a_gpu_with_its_baseline_and_new_benchmarks(halves, short, quiz, gpu):
    first, second, baseline = halves
    watch(first, 1, short)
    run(first, short)
    gpu()
    assert chosen(first, quiz) == "fp32"
    watch(second, 2, short, baseline.name)
    assert {chosen(model, benchmark) for model in halves for benchmark in (short, quiz)} == {"fp32"}
    assert (chosen(second, short, "auto"), chosen(second, short, "fp16")) == ("fp32", "fp16")


def test_a_new_run_follows_a_baseline_that_is_scored(halves, short, gpu):
    run(halves[0], short)
    gpu()
    watch(halves[1], 1, short, halves[0].name)
    assert chosen(halves[1], short) == "fp32"


def test_a_baseline_follows_a_run_that_is_under_way(halves, tiny, short, gpu):
    run(tiny, short)
    gpu()
    watch(halves[0], 1, short)
    assert run(halves[0], short) == "bf16"
    watch(halves[1], 2, short, tiny.name)
    assert [run(model, short) for model in (halves[1], tiny)] == ["bf16", "bf16"]
    assert {chosen(model, short) for model in (*halves[:2], tiny)} == {"bf16"}


def test_trying_another_precision_on_one_checkpoint_does_not_move_its_run(halves, short, gpu):
    gpu()
    for rank, model in enumerate(halves):
        watch(model, rank, short)
    run(halves[0], short), run(halves[1], short), run(halves[0], short, "fp32")
    assert {chosen(model, short) for model in halves} == {"bf16"}


def test_a_judge_is_the_same_on_any_device_unless_a_precision_is_named(halves, gpu):
    def identity(precision=None):
        return Writer(Session(overrides={"model.precision": precision}), str(halves[0]), False, None, 8).id

    before = identity("fp32")
    gpu()
    assert identity() == identity("auto") == before != identity("bf16")


def test_mixed_precisions_are_refused_with_a_way_out_that_lasts(halves, quiz, gpu, cli, loads, tmp_path):
    old, new = (shutil.copytree(halves[0], tmp_path / name) for name in ("old", "new"))
    (new / "config.json").write_text((new / "config.json").read_text().replace("1e-06", "2e-06"))
    score(old, quiz, subdomains="groups")
    gpu()
    assert score(new, quiz, subdomains="groups")[0].precision == "bf16"
    refused = cli("compare", "old", "new")
    assert (refused.code, "Score both with --precision fp32." in refused.err) == (4, True)
    assert "Or score them with --precision bf16." in " ".join(cli("leaderboard").out.split())
    score([old, new], quiz, subdomains="groups", precision="fp32")
    assert cli("compare", "old", "new").code == 0
    assert score(new, quiz, subdomains="groups")[0].precision == "fp32"
    assert loads == ["old", "new", "new"]


def test_a_pair_that_a_gpu_finished_is_current_anywhere_without_torch(halves, quiz, gpu):
    gpu()
    score(halves[0], quiz, subdomains="groups")
    code = (
        f"import sys, harmony_assets; (one,) = harmony_assets.score({str(halves[0])!r}, {str(quiz)!r}, "
        "subdomains='groups'); print(one.precision, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["bf16", "False"]
