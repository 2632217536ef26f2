"""Different runs are all kept, under names that say how they differ. Only true repeats replace each other."""

import json
import os
import random
from itertools import permutations

import pytest

from harmony_assets.benchmarks.tags import to_rows
from harmony_assets.errors import HarmonyError
from harmony_assets.importers.importing import ImportRequest, import_logs
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.reading import logs_and_faults, read_logs
from harmony_assets.pipeline.plan import Pair, plan_pair
from harmony_assets.pipeline.session import Session
from harmony_assets.store import names
from harmony_assets.store.rows import fetch
from harmony_assets.watch.logs import import_folder, survey_logs
from tests.importers.harness_logs import helm_run, inspect_run, lighteval_run, lm_eval_run


def read(path, **options):
    return read_logs(path, LogOptions(**options))


def bring(path, **request):
    return import_logs(Session(), read(path), ImportRequest(**request))


def stored():
    """How many items each imported pair has right."""
    query = """SELECT model, benchmark, sum(value) AS n FROM internal.imports
               JOIN internal.item_scores USING (pass_id) GROUP BY ALL"""
    with Session().store.read() as db:
        return {(row["model"], row["benchmark"]): row["n"] for row in fetch(db, query)}


def models():
    return {model: right for (model, _), right in stored().items()}


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("pretrained=lab/big,subfolder=step-9", "lab/big/step-9"),
        ("pretrained=lab/big,gguf_file=q4_k.gguf", "lab/big/q4_k.gguf"),
        ("pretrained=lab/big,load_in_4bit=True,bnb_4bit_quant_type=nf4", "lab/big+4bit+nf4"),
        ({"pretrained": "lab/big", "load_in_8bit": True, "revision": "v2"}, "lab/big@v2+8bit"),
        ("pretrained=lab/big,peft=lab/lora,load_in_4bit=true", "lab/lora+4bit"),
        ('pretrained="lab/big",quantization=fp8,', "lab/big+fp8"),
        ("pretrained=lab/big,autogptq=True", "lab/big+gptq"),
        ("load=/runs/a,ckpt_step=500", "/runs/a+step500"),
        ("pretrained=lab/big,load_in_4bit=False,revision=main,subfolder=,quantization=None", "lab/big"),
    ],
)
def test_what_changes_the_weights_is_in_the_name_and_not_in_the_fingerprint(tmp_path, arguments, name):
    (log,) = read(lm_eval_run(tmp_path / "a", arguments))
    (plain,) = read(lm_eval_run(tmp_path / "b", "pretrained=lab/big"))
    assert (log.model, log.fingerprint) == (name, plain.fingerprint)


def test_the_arguments_in_an_older_files_name_count_too(tmp_path):
    rows = lm_eval_run(tmp_path / "new", "").read_text()
    (tmp_path / "old").mkdir()
    for last in ("load_in_4bit__True", "dtype__auto", "peft__lab__lora"):
        (tmp_path / "old" / f"pretrained__lab__big,{last}_sums.jsonl").write_text(rows)
    assert {log.model for log in read(tmp_path / "old")} == {"lab/big", "lab/big+4bit", "lab/lora"}


@pytest.mark.parametrize("provider", ["hf", "vllm", "sglang"])
def test_inspects_local_checkpoints_are_called_after_their_paths(tmp_path, provider):
    inspect_run(tmp_path / "logs", (1, 1), 1, model=f"{provider}/local", model_args={"model_path": "/runs/a"})
    inspect_run(
        tmp_path / "logs", (1, 0), 2, model=f"{provider}/local", model_args={"model_path": "/runs/b/"}
    )
    bring(tmp_path / "logs")
    assert models() == {"/runs/a": 2, "/runs/b": 1}


def test_lightevals_revision_and_quantization_are_in_the_name(tmp_path):
    given = [{}, {"revision": "step9"}, {"dtype": "4bit"}, {"model_loading_kwargs": {"load_in_8bit": True}}]
    for day, model in enumerate(given, 1):
        lighteval_run(tmp_path, day=day, **model)
    assert [log.model for log in read(tmp_path)] == [
        "lab/big",
        "lab/big@step9",
        "lab/big+4bit",
        "lab/big+8bit",
    ]


def test_thinking_is_part_of_the_protocol(tmp_path):
    given = ["", ",enable_thinking=True", ",enable_thinking=False", ",think_end_token=</think>"]
    for day, more in enumerate(given, 1):
        lm_eval_run(tmp_path, f"pretrained=lab/big{more}", day=day)
    inspect_run(tmp_path, day=1)
    inspect_run(tmp_path, day=2, model_generate_config={"extra_body": {"chat": {"enable_thinking": False}}})
    logs = read(tmp_path)
    assert [log.protocol.split(".")[2:] for log in logs] == [
        *([], ["thinking"], ["nothinking"], []),
        *([], ["nothinking"]),
    ]
    assert len({log.fingerprint for log in logs}) == len(logs)


SETUPS = {
    "lab/big~thinking": lambda to, **run: lm_eval_run(to, "pretrained=lab/big,enable_thinking=True", **run),
    "lab/big~dtype=float16": lambda to, **run: lm_eval_run(to, "pretrained=lab/big,dtype=float16", **run),
    "lab/big~new_knob=3": lambda to, **run: lm_eval_run(to, "pretrained=lab/big,new_knob=3", **run),
    "lab/big~5shot": lambda to, **run: lm_eval_run(
        to, "pretrained=lab/big", config={"num_fewshot": 5}, **run
    ),
}


@pytest.mark.parametrize("name", SETUPS)
@pytest.mark.parametrize("together", [True, False])
def test_a_run_under_another_setup_is_kept_beside_the_first(tmp_path, name, together):
    files = (
        lm_eval_run(tmp_path / "logs", "pretrained=lab/big"),
        SETUPS[name](tmp_path / "logs", right=(1, 1), day=2),
    )
    notes = [note for path in ([tmp_path / "logs"] if together else files) for note in bring(path).notes]
    first = "lab/big~0shot" if together and "shot" in name else "lab/big"
    assert models() == {first: 1, name: 2}
    assert any(f"kept as {name}" in note for note in notes)
    bring(SETUPS[name](tmp_path / "later", right=(0, 0), day=3))
    bring(tmp_path / "logs")
    assert models() == {first: 1, name: 0}


def test_no_run_is_lost_in_any_order_of_imports(tmp_path):
    makers = [*SETUPS.values(), lambda to, **run: lm_eval_run(to, "pretrained=lab/big", **run)]
    files = [make(tmp_path, right=[1] * at + [0] * (5 - at), day=at + 1) for at, make in enumerate(makers)]
    for at, order in enumerate(random.Random(0).sample(list(permutations(files)), 2)):
        for file in (*order, order[0]):
            bring(file, benchmark=f"exam{at}")
        assert sorted(right for (_, slug), right in stored().items() if slug == f"exam{at}") == [
            0,
            1,
            2,
            3,
            4,
        ]


def test_inspects_reasoning_and_task_arguments_set_runs_apart(tmp_path):
    inspect_run(tmp_path / "logs", (0, 0), 1, model_generate_config={"reasoning_effort": "low"})
    inspect_run(tmp_path / "logs", (1, 0), 2, model_generate_config={"reasoning_effort": "high"})
    inspect_run(tmp_path / "logs", (1, 1), 3, task_args={"cot": True})
    inspect_run(tmp_path / "logs", (1, 1), 4, task_args={"language": "de"})
    bring(tmp_path / "logs")
    assert stored() == {
        ("lab/big~reasoning_effort=low", "sums"): 0,
        ("lab/big~reasoning_effort=high", "sums"): 1,
        ("lab/big~cot=true", "sums"): 2,
        ("lab/big", "sums_de"): 2,
    }


def test_runs_that_differ_only_in_speed_or_place_are_repeats(tmp_path):
    fast = (
        "tensor_parallel_size=8,gpu_memory_utilization=0.8,dtype=auto,trust_remote_code=True,seed=1,token=b"
    )
    lm_eval_run(tmp_path / "logs", "pretrained=lab/big,device=cpu,batch_size=1,token=a", (1, 1, 1), day=1)
    lm_eval_run(tmp_path / "logs", f"pretrained=lab/big,{fast}", (1, 0), day=2)
    assert "it has 2 items and another 3" in " ".join(bring(tmp_path / "logs").notes)
    assert models() == {"lab/big": 1}


def test_a_log_that_another_program_saved_again_is_the_same_run(tmp_path):
    file = inspect_run(tmp_path, task_args={"steps": [{"b": 1, "a": 2}]})
    before = read(file)
    file.write_text(json.dumps(json.loads(file.read_text()), sort_keys=True).replace('"id": 1', '"id": 1.0'))
    assert read(file) == before


def test_a_given_name_is_never_changed_and_cannot_stand_for_two_setups(tmp_path):
    first = lm_eval_run(tmp_path / "logs", "pretrained=lab/big")
    second = SETUPS["lab/big~5shot"](tmp_path / "logs", day=2)
    with pytest.raises(HarmonyError, match="Leave -m out"):
        bring(tmp_path / "logs", models=["mine"])
    bring(first, models=["mine"])
    with pytest.raises(HarmonyError, match="another protocol"):
        bring(second, models=["mine"])


def test_the_name_that_a_run_was_given_imports_its_folder_again(tmp_path):
    lm_eval_run(tmp_path / "logs", "pretrained=lab/big")
    SETUPS["lab/big~thinking"](tmp_path / "logs", right=(1, 1), day=2)
    bring(tmp_path / "logs", models=["lab/big~thinking"])
    assert models() == {"lab/big": 1, "lab/big~thinking": 2}


def test_an_import_that_recorded_no_settings_keeps_its_name(tmp_path):
    file = SETUPS["lab/big~dtype=float16"](tmp_path / "logs")
    bring(file)
    with Session().store.write() as db:
        db.execute("""UPDATE internal.imports SET about = json_merge_patch(about, '{"settings": null}')""")
    lm_eval_run(tmp_path / "logs", "pretrained=lab/big,dtype=float32", (1, 1), day=2)
    bring(tmp_path / "logs")
    assert bring(file).notes == []
    assert models() == {"lab/big": 1, "lab/big~dtype=float32": 2}


def test_parts_of_one_evaluation_are_joined_and_never_replace_each_other(tmp_path):
    parts = inspect_run(tmp_path / "logs", (1, 1), 1), inspect_run(tmp_path / "logs", (1, 0), 2, first=3)
    bring(parts[0])
    with pytest.raises(HarmonyError, match="a folder that holds both"):
        bring(parts[1])
    bring(tmp_path / "logs")
    assert models() == {"lab/big": 3}


def test_keys_and_passwords_are_neither_stored_nor_said(tmp_path):
    secrets = "api_key=s3cret,token=s3cret,hf_token=s3cret,header={'A': 'b','C': 's3cret'},odd_name=s3cret"
    address = "https://me:s3cret@lab.example/v1?key=s3cret"
    lm_eval_run(tmp_path / "logs", f"model=big,{secrets},base_url={address}", day=1)
    lm_eval_run(tmp_path / "logs", f"model={address}", day=2)
    lm_eval_run(tmp_path / "logs", "model=big", day=3)
    lighteval_run(
        tmp_path / "light", api_key="s3cret", env_vars={"HF": "s3cret"}, inference_server_auth="s3cret"
    )
    inspect_run(tmp_path / "inspect", model_args={"client": {"password": "s3cret"}}, model_base_url=address)
    for folder in ("logs", "light", "inspect"):
        assert "s3cret" not in repr((read(tmp_path / folder), bring(tmp_path / folder, benchmark=folder)))
    assert len(stored()) == 5
    assert not any(
        b"s3cret" in file.read_bytes() for file in Session().workspace.home.rglob("*") if file.is_file()
    )


def test_helms_data_sets_and_modes_are_benchmarks_of_their_own(tmp_path):
    for mode, prefix in (("closedbook", "Question: "), ("openbook_longans", "")):
        groups = [f"natural_qa_{mode}"]
        helm_run(tmp_path / "v1", f"natural_qa:mode={mode}", {"mode": mode}, groups, input_prefix=prefix)
    for dataset in ("hellaswag", "openbookqa"):
        helm_run(tmp_path / "v1", f"commonsense:dataset={dataset}", groups=[dataset])
    for dataset in ("Beer", "Abt_Buy"):
        helm_run(tmp_path / "v1", f"entity_matching:dataset={dataset}", {"dataset": dataset})
    bring(tmp_path / "v1")
    assert {slug: right for (_, slug), right in stored().items()} == {
        "natural_qa_closedbook": 1,
        "natural_qa_openbook_longans": 1,
        "commonsense_hellaswag": 1,
        "commonsense_openbookqa": 1,
        "entity_matching": 2,
    }


def test_helms_subjects_are_one_log_though_each_has_its_own_prompt(tmp_path):
    for day, language in enumerate(("de", "fr"), 1):
        pair = {"source_language": language, "target_language": "en"}
        helm_run(tmp_path / "v1", f"wmt_14:language_pair={language}-en", pair, day=day, input_prefix=language)
        name = f"wmt_14:language_pair={language}-en,max_train_instances=5"
        helm_run(tmp_path / "v1", name, pair, day=day, input_prefix=language, max_train_instances=5)
    bring(tmp_path / "v1")
    assert models() == {"lab/big~0shot": 2, "lab/big~5shot": 2}


def test_two_deployments_of_a_model_in_helm_are_both_kept(tmp_path):
    for day, host in enumerate(("here", "there")):
        helm_run(tmp_path / "v1", f"gsm:n=1,model_deployment={host}", day=day + 1, model_deployment=host)
    bring(tmp_path / "v1")
    assert set(models()) == {"lab/big~model_deployment=here", "lab/big~model_deployment=there"}


class Unscored:
    """Stands in for Dagster, as only what is imported matters here."""

    def score(self, pairs):
        return dict.fromkeys(pairs)


def watch(folder):
    for file in folder.rglob("*"):
        os.utime(file, (0, 0))
    session = Session()
    (found,) = survey_logs(session)
    return import_folder(session, found, Unscored())


def test_a_watched_folder_keeps_each_new_setup_and_reports_a_run_that_failed(tmp_path):
    folder = tmp_path / "logs"
    (Session().workspace.home / "harmony.toml").write_text(f'[[watch.logs]]\npath = "{folder}"\n')
    lm_eval_run(folder, "pretrained=lab/big")
    watch(folder)
    SETUPS["lab/big~thinking"](folder, right=(1, 1), day=2)
    assert watch(folder).faults == []
    assert models() == {"lab/big": 1, "lab/big~thinking": 2}
    inspect_run(folder, (None, None))
    assert "2 of the run's 2 samples ended in an error" in watch(folder).faults[0]
    assert len(logs_and_faults(folder, LogOptions())[0]) == 2


def test_a_watched_folder_takes_tag_columns_and_reports_an_option_that_it_has_no_use_for(tmp_path):
    folder, docs = tmp_path / "logs", [{"mood": "ab"[at % 2], "wing": "xy"[at // 20]} for at in range(40)]
    settings = f'path = "{folder}"\ntag_columns = "mood"\ngroup_column = "wing"\nfilter = "strict"'
    (Session().workspace.home / "harmony.toml").write_text(f"[[watch.logs]]\n{settings}")
    lm_eval_run(folder, "pretrained=lab/big", [1] * 40, docs=docs)
    (fault,) = watch(folder).faults
    assert "--filter" in fault
    assert {item.group for item in names.stored_benchmark(Session().store, "sums").items} == {"x", "y"}
    assert {name for _, name, _ in to_rows(names.load_tags(Session().store, "sums"))} == {"mood"}


def test_a_filter_that_no_log_has_is_refused(tmp_path):
    with pytest.raises(HarmonyError, match="--filter"):
        read(lm_eval_run(tmp_path, "pretrained=lab/big"), filter="strict")


@pytest.mark.parametrize("joined", [False, True])
def test_samples_that_ended_in_an_error_are_counted_in_the_results_flags(tmp_path, joined):
    figure = {"name": "match", "scorer": "match", "metrics": {"accuracy": {"value": 1.0}}}
    file = inspect_run(tmp_path, (1, 1, 1, None, None, None), results={"scores": [figure]})
    rows = [{"id": at, "question": f"What is {at} and the rest?", "answer": "4"} for at in range(1, 7)]
    (tmp_path / "exam.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (pair,) = bring(file, benchmark=str(tmp_path / "exam.jsonl") if joined else None).pairs
    flags = plan_pair(Session(), pair).flags
    assert "100" not in str(flags)
    assert "3 of" in flags["partial"]
    assert flags["unscored"] == (
        "3 of the run's 6 samples ended in an error. Items with no score, which are left out: 3. "
        "If they count as wrong, acc is 50.0%."
    )


def test_a_benchmark_that_holds_a_lists_text_as_its_answer_takes_further_logs(tmp_path):
    target = "['four', '4']"
    bring(lm_eval_run(tmp_path / "a", "pretrained=a", target=target, docs=[{"held": target}] * 2))
    imported = bring(lm_eval_run(tmp_path / "b", "pretrained=b", target=target))
    assert names.stored_benchmark(Session().store, "sums").items[0].accepted == ("four", "4")
    assert imported.affected == [Pair("a", "sums")]
    assert "partial" not in plan_pair(Session(), Pair("a", "sums")).flags
