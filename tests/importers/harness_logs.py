"""Small logs as each harness lays them out. `right` says which of the items were answered rightly."""

import json

import pyarrow as pa
import pyarrow.parquet as pq


def _write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def _stamp(day):
    return f"2025-01-{day:02}T00-00-00.000000"


def lm_eval_run(folder, arguments, right=(1, 0), day=1, config=None, docs=None, target="4"):
    """`arguments` are the model's."""
    results = {
        "results": {"sums": {}},
        "configs": {"sums": config or {}},
        "config": {"model_args": arguments},
    }
    _write(folder / f"results_{_stamp(day)}.json", results)
    rows = [
        {
            "doc_id": at,
            "doc": {"question": f"What is {at} and the rest?"} | (docs[at] if docs else {}),
            "target": target,
            "arguments": {"gen_args_0": {"arg_0": "Q", "arg_1": {}}},
            "resps": [["4"]],
            "exact_match": score,
        }
        for at, score in enumerate(right)
    ]
    file = folder / f"samples_sums_{_stamp(day)}.jsonl"
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def inspect_run(folder, right=(1, 0), day=1, first=1, results=None, **spec):
    """A score of None is a sample that ended in an error."""
    samples = [
        {"id": at, "input": f"What is {at} and the rest?", "target": "4"}
        | ({"error": {"message": "timeout"}} if score is None else {"scores": {"match": {"value": score}}})
        for at, score in enumerate(right, first)
    ]
    usual = {"task": "sums", "task_id": "t", "model": "lab/big", "created": f"2025-01-{day:02}T00:00:00"}
    spec = usual | {"dataset": {"sample_ids": [sample["id"] for sample in samples]}} | spec
    log = {"status": "success", "eval": spec, "results": results, "samples": samples}
    return _write(folder / f"{day}.json", log)


def lighteval_run(folder, right=(1, 0), day=1, **model):
    rows = [
        {
            "doc": {"id": str(at), "query": f"What is {at}?", "specific": {"level": f"L{at}"}},
            "metric": {"acc": score},
            "model_response": {"text": ["4"]},
        }
        for at, score in enumerate(right)
    ]
    general = {"model_name": "lab/big", "model_config": {"model_name": "lab/big", "revision": "main"} | model}
    _write(folder / f"results_{_stamp(day)}.json", {"config_general": general, "results": {"sums|0": {}}})
    pq.write_table(pa.Table.from_pylist(rows), folder / f"details_sums|0_{_stamp(day)}.parquet")
    return folder


def helm_run(suite, name, arguments=None, groups=None, scores=({"exact_match": 1},), day=1, **adapter):
    """`scores` has each item's metrics."""
    requests = [
        {
            "instance": {
                "id": f"id{at}",
                "input": {"text": f"{name.split(',')[0]} {at}?"},
                "references": [],
                "split": "test",
            },
            "result": {"completions": [{"text": "4"}], "request_datetime": day * 86400},
        }
        for at in range(len(scores))
    ]
    files = {
        "scenario_state": {
            "adapter_spec": {"method": "generation", "model": "lab/big"} | adapter,
            "request_states": requests,
        },
        "run_spec": {
            "name": f"{name}{',' if ':' in name else ':'}model=lab_big",
            "scenario_spec": {"args": arguments or {}},
            "groups": groups or [name.partition(":")[0]],
        },
        "per_instance_stats": [
            {"instance_id": f"id{at}", "stats": [{"name": {"name": key}, "mean": own[key]} for key in own]}
            for at, own in enumerate(scores)
        ],
    }
    for file, content in files.items():
        _write(suite / name / f"{file}.json", content)
    return suite / name
