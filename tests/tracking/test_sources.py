import json
import shutil

import mlflow
import pytest
from mlflow import MlflowClient

from harmony_assets import results
from harmony_assets.defs.delivery import deliver
from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.pipeline.models import add_model, find_checkpoint, get_model, known_name
from harmony_assets.pipeline.session import Session
from harmony_assets.store import names, outbox
from harmony_assets.tracking import client, registry
from harmony_assets.tracking.links import Link, delivery_target
from harmony_assets.tracking.registry import list_versions, resolve_alias
from tests.servers import free_port
from tests.tiny_models import tiny_adapter


def test_names_stay_text_and_prompts_are_not_models(team):
    workspace, odd = Session().workspace, f'{team.name} it\'s "100%" \\'
    team.register("hf://org/a", odd, step="500")
    team.register("hf://org/a", odd.replace("'", "x"), step="soon")
    team.client.set_registered_model_alias(odd, "champion", "1")
    team.client.register_prompt(f"{team.name}-prompt", "Say {{word}}")
    (version,) = list_versions(workspace, [odd, odd, "missing", "' OR name != '", ""])
    assert (version.name, version.number, version.ready, version.step) == (odd, 1, True, 500)
    assert version.created == team.client.get_model_version(odd, "1").creation_timestamp
    assert [listed.step for listed in list_versions(workspace, None) if team.name in listed.name] == [
        500,
        None,
    ]
    assert list_versions(workspace, []) == []
    aliases = [(odd, "champion"), (odd, "other"), ("missing", "champion")]
    assert [resolve_alias(workspace, *alias) for alias in aliases] == [1, None, None]


def test_no_version_is_missed_when_others_are_deleted_between_pages(team, monkeypatch):
    for _ in range(7):
        team.register("hf://org/a")
    for letter in "abc":  # more versions numbered 1 than fit a page
        team.register("hf://org/a", team.name + letter)
    monkeypatch.setattr(registry, "PAGE", 2)
    assert (
        len([listed for listed in list_versions(Session().workspace, None) if team.name in listed.name]) == 10
    )
    search = MlflowClient.search_model_versions

    def deleting(client, *arguments):
        page = search(client, *arguments)
        client.delete_model_version(team.name, page[0].version)
        return page

    monkeypatch.setattr(MlflowClient, "search_model_versions", deleting)
    assert [listed.number for listed in list_versions(Session().workspace, [team.name])] == list(range(1, 8))


def test_a_server_that_is_down_is_not_an_empty_registry(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(TransientError, match="does not answer"):
        list_versions(Session().workspace, None)


def add(text, tokenizer=None, **options):
    session = Session(overrides={"model.tokenizer": tokenizer})
    return get_model(session, add_model(session, str(text), **options))


def downloads(home):
    return sorted(path.name for path in (home / "cache" / "checkpoints").rglob("*") if path.is_file())


def test_every_kind_of_uri_gives_the_checkpoint_and_its_step(team, copy, tiny, home):
    folder = copy("upload/artifacts/saved")
    for name in ("optimizer.pt", "optimizer.safetensors", "pytorch_model.bin"):
        (folder / name).write_text("not needed")
    logged = team.log_model(folder.parents[1], "tuned", step=30)
    first = team.register(team.upload(folder, "checkpoint-10"))
    second = team.register(logged)
    (folder / "trainer_state.json").write_text(json.dumps({"global_step": 7, "num_input_tokens_seen": 900}))
    third = team.register(team.upload(folder, "final"), step="99")
    team.client.set_registered_model_alias(team.name, "champion", "2")
    champion = f"models:/{team.name}@champion"
    uris = [first, second, third, champion, logged, f"runs:/{team.run}/tuned", f"runs:/{team.run}/final"]
    models = [add(uri) for uri in uris]
    assert {model.checkpoint_id for model in models} == {add(tiny).checkpoint_id}
    assert [model.step for model in models] == [10, 30, 7, 30, 30, 30, 7]
    assert (models[2].name, models[2].tokens_seen) == (f"{team.name}/v3", 900)
    assert models[3] == models[1]
    assert {Link.read(model.link).run for model in models} == {team.run}
    assert [known_name(Session(), uri) for uri in uris] == [model.name for model in models]
    assert ("model.safetensors" in downloads(home)) == team.remote
    assert not [name for name in downloads(home) if name.startswith(("optimizer", "pytorch"))]
    with pytest.raises(HarmonyError, match="holds 2 checkpoints"):
        add(f"runs:/{team.run}")


def test_a_stored_version_needs_neither_its_files_nor_mlflow(team, tiny, other, home, monkeypatch):
    uri = team.register(team.upload(tiny, "a"))
    model = add(uri)
    shutil.rmtree(home / "cache" / "checkpoints", ignore_errors=True)
    assert add(uri) == model
    assert not downloads(home)
    assert find_checkpoint(Session(), uri).id == model.checkpoint_id
    if team.remote:
        with monkeypatch.context() as patch:
            probe = client._probe
            patch.setattr(client, "_probe", lambda _: probe(f"http://127.0.0.1:{free_port()}"))
            assert add(uri) == model
            assert find_checkpoint(Session(), uri).id == model.checkpoint_id
            with pytest.raises(TransientError):
                add(f"models:/{team.name}@latest")
        shutil.rmtree(home / "cache" / "checkpoints")
    team.client.delete_registered_model(team.name)
    assert add(uri) == model

    assert team.register(team.upload(other, "b")) == uri
    again = add(uri)
    assert (again.checkpoint_id, known_name(Session(), uri)) == (add(other).checkpoint_id, again.name)
    session = Session()
    assert get_model(session, model.name) == model
    with pytest.raises(HarmonyError, match="deleted and made again"):
        find_checkpoint(session, uri)


def test_the_transformers_flavour_is_the_tuned_model_with_its_tokenizer(team, tiny, tmp_path):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from harmony_assets.models.hf.loading import load_tokenizer

    tokenizer, tuned = AutoTokenizer.from_pretrained(tiny), tiny_adapter(tmp_path / "adapter", tiny)
    checkpoints = []
    for kind, model in (("whole", AutoModelForCausalLM.from_pretrained(tiny)), ("peft", tuned)):
        parts = {"model": model, "tokenizer": tokenizer}
        mlflow.transformers.save_model(
            parts, str(tmp_path / kind), task="text-generation", pip_requirements=[]
        )
        checkpoints.append(find_checkpoint(Session(), team.register(team.log_model(tmp_path / kind))))
    whole, adapted = checkpoints
    assert whole.adapter is None
    weights = "adapter_model.safetensors"
    assert (adapted.adapter / weights).read_bytes() == (tmp_path / "adapter" / weights).read_bytes()
    assert adapted.id != whole.id
    assert load_tokenizer(adapted, Session().config.model).encode("a river") == tokenizer.encode("a river")


def test_what_cannot_be_scored_is_refused_and_leaves_nothing(team, copy, tiny, home):
    bare, cut = copy("bare"), copy("cut")
    (bare / "tokenizer.json").unlink()
    (cut / "model.safetensors").write_bytes(b"half")
    wordless = team.register(team.upload(bare, "bare"))
    refusals = {
        wordless: "model.tokenizer in harmony.toml or --tokenizer",
        team.upload(cut, "cut"): "half-written",
        f"runs:/{team.run}/nothing": "holds no language model|no such folder",
        f"models:/{team.name}/9": "has no version 9",
        f"models:/{team.name}@nobody": 'has no alias "nobody"',
        "models:/m-0123": "has no logged model",
        "runs:/0123/model": "has no run",
        f"models:/{team.name}": "does not name a model",
    }
    for uri, message in refusals.items():
        with pytest.raises(HarmonyError, match=message) as refusal:
            add(uri)
        assert not isinstance(refusal.value, TransientError)
    assert (list(names.models(Session().store)), downloads(home)) == (["tiny"], [])

    lent = add(wordless, str(tiny))
    assert lent.checkpoint_id == add(tiny).checkpoint_id
    another = copy("another")
    (another / "added_tokens.json").write_text("{}")
    assert add(wordless, str(another)).checkpoint_id != lent.checkpoint_id


def test_a_registered_stub_stands_for_its_source_until_that_changes(team, tiny):
    session = Session()
    outbox.requeue(session.store, delivery_target(session.workspace), "tiny", "quiz")
    assert deliver(session) == []
    experiment = team.client.get_experiment_by_name(session.config.mlflow.experiment).experiment_id
    (stub,) = team.client.search_logged_models([experiment])
    model = add(team.register(stub.model_uri, run=stub.source_run_id))  # a server accepts no other run
    assert (model.checkpoint_id, Link.read(model.link).run) == (results()[0].checkpoint, None)
    params = stub.params | {"checkpoint": "earlier"}
    stale = team.client.create_logged_model(experiment, "stale", tags=stub.tags, params=params)
    with pytest.raises(HarmonyError, match="whose files have changed"):
        add(stale.model_uri)


def test_a_converted_copy_is_loaded_in_place_of_its_folder(copy, tiny, tmp_path):
    shards, converted = tmp_path / "run" / "global_step40", copy("converted-step9")
    shards.mkdir(parents=True)
    session = Session()
    name = add_model(session, str(shards), files=converted, step=1)
    assert find_checkpoint(session, str(shards)).folder == converted
    shutil.rmtree(converted)
    model = add(shards)
    assert (model.name, model.source, model.step) == (name, str(shards), 40)
    assert (name, model.checkpoint_id) == ("run/global_step40", add(tiny).checkpoint_id)
    shards.rmdir()
    assert (known_name(session, str(shards)), known_name(session, "org/unknown")) == (name, None)


def test_a_given_step_is_kept_only_where_the_checkpoint_has_none(copy):
    folder = copy("best")
    assert [add(folder).step, add(folder, step=5).step, add(folder).step] == [None, 5, 5]
    assert add(copy("checkpoint-0"), step=5).step == 0
