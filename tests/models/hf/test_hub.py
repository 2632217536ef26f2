"""Downloads, against a small imitation of the hub on loopback."""

import hashlib
import json
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

import pytest
from huggingface_hub import constants

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.models.base import ModelSettings
from harmony_assets.models.hf.checkpoints import locate
from tests.tiny_models import tiny_adapter


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body, headers = self.answer(
            urlparse(self.path).path.removeprefix("/api/models").split("/")[1:]
        )
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def answer(self, parts):
        hub = self.server
        hub.requests += 1
        if len(parts) < 4 or parts[1] not in ("tiny", "gated", "busy"):
            return 401, b"", {"X-Error-Code": "RepoNotFound"}
        _, name, verb, revision, *file = parts
        if name == "busy":
            return 503, b"", {}
        if revision not in ("main", hub.commit):
            return 404, b"", {"X-Error-Code": "RevisionNotFound"}
        files = {path.name: path.read_bytes() for path in hub.folder.iterdir()}
        etags = {file: hashlib.sha1(data).hexdigest() for file, data in files.items()}
        if verb == "revision":
            info = {
                "id": f"org/{name}",
                "sha": hub.commit,
                "siblings": [{"rfilename": file} for file in files],
            }
            return 200, json.dumps(info).encode(), {}
        if verb == "tree":
            tree = [{"type": "file", "path": f, "size": len(files[f]), "oid": etags[f]} for f in files]
            return 200, json.dumps(tree).encode(), {}
        if name == "gated":
            return 401, b"", {"X-Error-Code": "GatedRepo"}
        hub.fetched.add(file[0])
        return 200, files[file[0]], {"ETag": f'"{etags[file[0]]}"', "X-Repo-Commit": hub.commit}

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder = shutil.copytree(tiny(), tmp_path / "repository")
        server.commit, server.fetched, server.requests = "a" * 40, set(), 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        # The library reads HF_ENDPOINT and its kin once, when it is imported.
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        yield server
        server.shutdown()


@pytest.fixture
def find(hub, tmp_path):
    return lambda source: locate(str(source), ModelSettings(), tmp_path / "digests")


def unplug(hub):
    hub.shutdown()
    hub.server_close()


def test_a_hub_model_has_the_id_of_its_folder_and_only_needed_files_are_fetched(hub, find):
    for name in ("pytorch_model.bin", "model.onnx", "own.py"):
        (hub.folder / name).write_text("not needed")
    checkpoint = find("org/tiny")
    assert (checkpoint.id, checkpoint.revision) == (find(hub.folder).id, hub.commit)
    assert hub.fetched == {
        "config.json",
        "generation_config.json",
        "model.safetensors",
        "tokenizer.json",
        "tokenizer_config.json",
    }


def test_a_repeat_asks_once_and_a_pinned_commit_not_at_all(hub, find):
    first = find("org/tiny")
    hub.requests = 0
    assert find(f"org/tiny@{hub.commit}").id == first.id
    assert hub.requests == 0
    assert find("org/tiny") == first
    assert hub.requests == 1


def test_a_branch_that_moved_is_followed(hub, find):
    before = find("org/tiny")
    weights = hub.folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    hub.commit = "b" * 40
    after = find("org/tiny")
    assert after.revision == "b" * 40
    assert after.id != before.id


def test_the_cache_answers_when_there_is_no_network(hub, find):
    first = find("org/tiny")
    unplug(hub)
    assert find("org/tiny") == first


def test_offline_mode_uses_the_cache_or_says_that_it_is_set(hub, find, monkeypatch):
    first = find("org/tiny")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert find("org/tiny") == first
    with pytest.raises(TransientError, match="HF_HUB_OFFLINE"):
        find("org/other")


def test_an_interrupted_download_is_transient_offline_and_is_not_retried(hub, find, monkeypatch):
    (find("org/tiny").folder / "model.safetensors").unlink()
    unplug(hub)
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("it waited to try again"))
    with pytest.raises(TransientError, match="could not be reached"):
        find("org/tiny")


def test_a_failing_hub_is_transient(find):
    with pytest.raises(TransientError, match="HTTP 503"):
        find("org/busy")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("org/typo", "Check the spelling"),
        ("org/gated", "Ask for access"),
        ("org/tiny@v9", 'no revision "v9"'),
    ],
)
def test_a_name_that_cannot_work_is_not_transient(find, source, message):
    with pytest.raises(HarmonyError, match=message) as raised:
        find(source)
    assert not isinstance(raised.value, TransientError)


def test_pickled_weights_are_refused_before_they_are_fetched(hub, find):
    (hub.folder / "model.safetensors").rename(hub.folder / "pytorch_model.bin")
    with pytest.raises(HarmonyError, match="--allow-pickle"):
        find("org/tiny")
    assert hub.fetched == {"config.json"}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "bert", "architectures": ["BertModel"]}, "not a causal"),
        ({"model_type": "modernbert"}, "not a causal"),
        ({"model_type": "t5", "architectures": ["T5EncoderModel"]}, "not a causal"),
        ({"model_type": "gemma3_text", "use_bidirectional_attention": True}, "not a causal"),
        ({"model_type": "llama", "architectures": ["LlamaModel"]}, "not a causal"),
        ({"model_type": "llama", "architectures": ["LlamaForSequenceClassification"]}, "not a causal"),
        ({"model_type": "whisper", "architectures": ["WhisperForConditionalGeneration"]}, "not a causal"),
        ({"model_type": "wav2vec2"}, "not a causal"),
        ({"model_type": "clip"}, "not a causal"),
        ({"model_type": "blip"}, "not a causal"),
        ({"model_type": "homemade"}, r"architecture \(homemade\).*Upgrade transformers"),
        ({"model_type": "homemade", "auto_map": {"AutoConfig": "own.Config"}}, "--trust-remote-code"),
        ({"model_type": "llama", "hidden_size": "wide"}, "config.json could not be loaded"),
        ({"model_type": "llama", "quantization_config": {"quant_method": "aqlm"}}, "aqlm.*cannot be loaded"),
        ({"model_type": "llama", "quantization_config": {"quant_method": "exl3"}}, "does not know"),
        ({"model_type": "llama", "quantization_config": {"quant_method": "eetq"}}, "--trust-remote-code"),
        (
            {"model_type": "llama", "quantization": {"bits": 4}, "quantization_config": {"bits": 4}},
            "quantised",
        ),
    ],
)
@pytest.mark.parametrize("sharded", [False, True])
def test_what_cannot_be_run_is_refused_before_its_weights_are_fetched(hub, find, config, message, sharded):
    (hub.folder / "config.json").write_text(json.dumps(config))
    if sharded:
        (hub.folder / "model.safetensors").rename(hub.folder / "1.safetensors")
        (hub.folder / "model.safetensors.index.json").write_text('{"weight_map": {"all": "1.safetensors"}}')
    with pytest.raises(HarmonyError, match=message) as raised:
        find("org/tiny")
    assert not isinstance(raised.value, TransientError)
    assert hub.fetched <= {"config.json", "model.safetensors.index.json"}


@pytest.mark.parametrize("architecture", ["mistral3", "qwen3_vl", "qwen3_5", "gemma4_text", "t5", "bart"])
def test_what_can_be_run_is_fetched(hub, find, tiny, architecture):
    hub.folder = tiny(architecture)
    assert find("org/tiny").architecture == architecture


def test_an_encoder_is_fetched_to_embed_text(hub, tmp_path):
    (hub.folder / "config.json").write_text('{"model_type": "bert", "architectures": ["BertModel"]}')
    assert locate("org/tiny", ModelSettings(), tmp_path, encoder=True).architecture == "bert"


def test_an_adapter_may_be_on_the_hub_and_so_may_its_base(hub, find, tiny, tmp_path):
    tiny_adapter(tmp_path / "adapter", tiny())
    expected, config = find(tmp_path / "adapter").id, tmp_path / "adapter" / "adapter_config.json"
    published = shutil.copytree(tmp_path / "adapter", tmp_path / "published")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"base_model_name_or_path": "org/tiny"}))
    assert (find(config.parent).id, find(config.parent).revision) == (expected, None)
    hub.folder, hub.commit = published, "b" * 40
    assert (find("hf://org/tiny").id, find("org/tiny").revision) == (expected, hub.commit)
    unplug(hub)
    assert find("org/tiny").id == expected


def test_a_model_that_was_logged_by_reference_is_read_at_its_commit(hub, find, tmp_path):
    flavour = {f"{part}_name": "org/tiny" for part in ("source_model", "tokenizer")}
    flavour |= {f"{part}_revision": hub.commit for part in ("source_model", "tokenizer")}
    (tmp_path / "MLmodel").write_text(json.dumps({"flavors": {"transformers": flavour}}))
    assert (find(tmp_path).id, find(tmp_path).revision) == (find(hub.folder).id, hub.commit)


def test_only_the_tokenizer_is_fetched_for_a_checkpoint_without_one(hub, find, tmp_path):
    bare = shutil.copytree(hub.folder, tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    assert locate(str(bare), ModelSettings(tokenizer="org/tiny"), tmp_path).id == find(hub.folder).id
    assert hub.fetched == {"config.json", "tokenizer.json", "tokenizer_config.json"}
