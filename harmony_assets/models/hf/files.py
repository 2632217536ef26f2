"""Which files make a checkpoint, whether they can be used, and where its parts lie.

They may lie in one folder, in MLflow's transformers flavour, or somewhere among a run's artifacts.
"""

import json
import math
import os
import posixpath
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped, unused-ignore]

from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import ModelSettings, Precision
from harmony_assets.models.progress import TRAINER_STATE
from harmony_assets.text import some

CONFIG = "config.json"
ADAPTER_CONFIG = "adapter_config.json"
GENERATION_CONFIG = "generation_config.json"
_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
_WEIGHTS = (  # in the order transformers prefers them
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_VOCABULARY = re.compile(r"tokenizer\.json|tekken\.json|vocab\.(json|txt)|[^/]+\.(model|tiktoken)")
_TOKENIZER_SETTINGS = {
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "merges.txt",
    "chat_template.jinja",
}
_OTHER_TASK = re.compile(
    r"(For(MaskedLM|PreTraining|QuestionAnswering|MultipleChoice|CTC|\w*Classification)|T5EncoderModel)$"
)
_BUFFER = re.compile(r"(^|\.)((attn|attention)\.(bias|masked_bias|causal_mask)|inv_freq|position_ids)$")
_PRECISIONS: dict[str, Precision] = {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}
_ONLY_PRECISION: dict[str, Precision] = {"awq": "fp16", "fbgemm_fp8": "bf16", "fp_quant": "bf16"}
_MAX_HEADER_BYTES = 100_000_000  # the format's own limit
MLMODEL = "MLmodel"
DEPTH = 4  # of the subfolders that are searched


@dataclass(frozen=True)
class FilePolicy:
    """Which files may be taken for a model."""

    trust_remote_code: bool
    allow_pickle: bool
    tokenizer: str | None  # lent to a checkpoint that has none
    encoder: bool = False  # it is to embed text, and so need not be a model that predicts it

    @classmethod
    def of(cls, settings: ModelSettings, *, encoder: bool = False) -> "FilePolicy":
        lent = None if encoder else settings.tokenizer
        return cls(settings.trust_remote_code, settings.allow_pickle, lent, encoder)


def read_json(path: Path, source: str) -> dict[str, Any]:
    """A JSON file that must hold an object."""
    try:
        value = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise HarmonyError(
            f"{source}: {path.name} is not a JSON object. If it is still being written, wait; "
            "otherwise save the checkpoint again."
        )
    return value


def further_end_tokens(folder: Path, config: dict[str, Any], source: str) -> list[str]:
    """The end tokens that only generation_config.json names. They end a response, so the id has them."""
    if not (folder / GENERATION_CONFIG).is_file():
        return []
    values = (
        settings.get("eos_token_id") for settings in (read_json(folder / GENERATION_CONFIG, source), config)
    )
    named, usual = (set(map(str, value if isinstance(value, list) else [value])) for value in values)
    return sorted(named - usual - {"None"})


def own_precision(config: dict[str, Any]) -> Precision | None:
    """The precision in which the checkpoint was saved, or which its quantisation needs. None if unsaid."""
    quantised = config.get("quantization_config")
    if isinstance(quantised, dict) and (only := _ONLY_PRECISION.get(str(quantised.get("quant_method")))):
        return only
    tables = [table for table in (config, config.get("text_config")) if isinstance(table, dict)]
    named = (table.get(key) for table in tables for key in ("dtype", "torch_dtype"))
    return _PRECISIONS.get(str(next(filter(None, named), None)))


def chat_template(folder: Path, source: str) -> str:
    """The text of the tokenizer's chat templates, read without loading it. Empty if it has none."""
    if (apart := folder / "chat_template.jinja").is_file():
        return apart.read_text("utf-8", errors="replace")
    settings = folder / "tokenizer_config.json"
    return str(read_json(settings, source).get("chat_template") or "") if settings.is_file() else ""


def require_config(names: Collection[str], source: str) -> None:
    """Refuse what is not a whole transformers model."""
    if CONFIG not in names:
        raise HarmonyError(f"{source} has no {CONFIG}. Name a model saved with save_pretrained.")


def require_causal(config: dict[str, Any], source: str, policy: FilePolicy) -> None:
    """Refuse, before any weights are fetched, a model whose config shows that it is of another kind."""
    names = [str(name) for name in config.get("architectures") or ()]
    if not policy.encoder and any(_OTHER_TASK.search(name) for name in names):
        raise HarmonyError(
            f"{source} is not a causal language model (it is a {', '.join(names)}). "
            "Name a decoder-only or encoder-decoder text model, such as openai-community/gpt2."
        )


def require_runnable(config_file: Path, policy: FilePolicy, source: str) -> None:
    """Refuse what transformers could not run here. That imports it, so it is asked only before a download."""
    if not needs_own_code(read_json(config_file, source), policy, source) and not policy.encoder:
        from harmony_assets.models.hf import kinds

        kinds.require_runnable(config_file, source, trusted=policy.trust_remote_code)


def require_causal_adapter(config: dict[str, Any], source: str) -> None:
    if config.get("task_type") not in (None, "CAUSAL_LM", "SEQ_2_SEQ_LM"):
        raise HarmonyError(
            f"{source} is not a causal language model (it is an adapter for {config['task_type']}). "
            "Name an adapter whose task_type is CAUSAL_LM or SEQ_2_SEQ_LM."
        )
    if config.get("num_virtual_tokens") or config.get("alora_invocation_tokens"):
        raise HarmonyError(
            f"{source} is an adapter that adds to the prompt or depends on it, which Harmony cannot score. "
            "Name one that changes the weights, such as LoRA."
        )


def needs_own_code(config: dict[str, Any], policy: FilePolicy, source: str) -> bool:
    """Whether only the checkpoint's code can build the model. Refuses that unless it is trusted."""
    if not config.get("auto_map") or _ships_with_transformers(str(config.get("model_type"))):
        return False
    if not policy.trust_remote_code:
        raise HarmonyError(
            f"{source} needs its own Python code to load. Read that code, "
            "and pass --trust-remote-code if you are willing to run it."
        )
    return True


def _ships_with_transformers(model_type: str) -> bool:
    # Many repositories (Phi-3, Falcon) still carry code that transformers has since taken in.
    # Its table is read as text because importing it takes seconds.
    spec = find_spec("transformers")
    if spec is None or spec.origin is None:
        return False
    tables = (Path(spec.origin).parent / "models" / "auto").glob("*.py")
    return any(f'("{model_type}",' in table.read_text(encoding="utf-8") for table in tables)


def has_tokenizer(names: Collection[str]) -> bool:
    return any(_VOCABULARY.fullmatch(name) for name in names)


def has_weights(names: Collection[str]) -> bool:
    return any(name in names for name in _WEIGHTS)


def small_files(names: Collection[str]) -> list[str]:
    """All that loading may read, besides weights."""
    known = {
        CONFIG,
        GENERATION_CONFIG,
        ADAPTER_CONFIG,
        TRAINER_STATE,
        *_TOKENIZER_SETTINGS,
        *code_files(names),
    }
    return sorted(name for name in names if name in known or _VOCABULARY.fullmatch(name))


def tokenizer_files(names: Collection[str], source: str) -> list[str]:
    """The tokenizer's files. Without a vocabulary, transformers would quietly build an empty one."""
    vocabularies = [name for name in names if _VOCABULARY.fullmatch(name)]
    if not vocabularies:
        raise HarmonyError(
            f"{source} has no tokenizer (no tokenizer.json, vocab.json or tokenizer.model). "
            "Save one beside the weights, or name one with model.tokenizer in harmony.toml or --tokenizer."
        )
    return sorted([*vocabularies, *_TOKENIZER_SETTINGS.intersection(names)])


def code_files(names: Collection[str]) -> list[str]:
    """The Python files that a checkpoint with its own code may import."""
    return sorted(name for name in names if name.endswith(".py") and "/" not in name)


def weights_entry(names: Collection[str], policy: FilePolicy, source: str) -> str:
    """The file that holds the weights, or the index of their shards."""
    return _entry(_WEIGHTS, "model.safetensors or index of shards", names, policy, source)


def adapter_entry(names: Collection[str], policy: FilePolicy, source: str) -> str:
    """The file that holds a PEFT adapter's weights."""
    if has_weights(names):
        raise HarmonyError(
            f"{source} holds both a whole model and a PEFT adapter, which may or may not be merged into it. "
            "Keep each in a folder of its own."
        )
    return _entry(_ADAPTER_WEIGHTS, _ADAPTER_WEIGHTS[0], names, policy, source)


def _entry(
    choices: tuple[str, ...], wanted: str, names: Collection[str], policy: FilePolicy, source: str
) -> str:
    """The first of `choices` that the folder has. Refuses a pickle unless that is allowed."""
    entry = next((name for name in choices if name in names), None)
    if entry is None:
        raise HarmonyError(
            f"{source} has no weights (no {wanted}). "
            "If it is still being written, wait; otherwise save it with save_pretrained."
        )
    if is_pickle(entry) and not policy.allow_pickle:
        raise HarmonyError(
            f"{source} has only pickled weights ({entry}), and a pickle can run code when it is opened. "
            "Convert them to safetensors, or pass --allow-pickle if you trust them."
        )
    return entry


def is_pickle(entry: str) -> bool:
    return entry.endswith((".bin", ".bin.index.json"))


def weight_files(entry: Path, source: str) -> list[str]:
    """The names of the files that hold tensors."""
    if entry.suffix != ".json":
        return [entry.name]
    mapping = read_json(entry, source).get("weight_map")
    shards = sorted(set(map(str, mapping.values()))) if isinstance(mapping, dict) else []
    # transformers unpickles any shard that is not named .safetensors, whatever its index is called.
    suffix = ".bin" if is_pickle(entry.name) else ".safetensors"
    if not shards or any(Path(name).name != name or not name.endswith(suffix) for name in shards):
        raise HarmonyError(
            f"{source}: {entry.name} must list {suffix} files in its own folder. Save the checkpoint again."
        )
    return shards


def count_parameters(path: Path, source: str) -> int:
    """The parameters in a safetensors file, from its header. Refuses a file that is cut short."""
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            header_size = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(min(header_size, _MAX_HEADER_BYTES)))
        header.pop("__metadata__", None)
        if 8 + header_size + max(tensor["data_offsets"][1] for tensor in header.values()) == size:
            return sum(math.prod(t["shape"]) for name, t in header.items() if not _BUFFER.search(name))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    raise unfinished(path, source)


def unfinished(path: Path, source: str) -> HarmonyError:
    return HarmonyError(
        f"{source}: {path.name} is missing, half-written or damaged. If the checkpoint is still being "
        "saved, wait; if it is a git clone, run `git lfs pull`; otherwise save or download it again."
    )


Tree = Mapping[str, Collection[str]]  # the files in each folder, by its relative path; "" is the top
Fetch = Callable[[str], Path]  # from a file's relative path to that file on this machine


@dataclass(frozen=True)
class Layout:
    """Where a checkpoint's parts are. A Path is a folder here. A str names a hub model or a folder."""

    main: Path | str  # a whole model, or an adapter
    base: Path | str | None = None  # the adapter's, in place of the one that its config names
    tokenizer: Path | str | None = None  # in place of the one in `main`


def read_layout(folder: Path, source: str, *, search: bool = False) -> Layout:
    """The layout of a folder. With `search`, or in a logged model, it may lie in a subfolder."""
    if not search and not (folder / MLMODEL).is_file():
        return Layout(folder)
    tree = _walk(folder)
    root, flavour = _find_root(tree, folder.joinpath, source)
    if flavour is None:
        beside = _tokenizer_folder(tree, root)
        return Layout(folder / root, tokenizer=None if beside is None else folder / beside)
    model, adapter, tokenizer = (folder / part for part in _flavour_folders(root))
    weights = model if flavour.get("model_binary") else _reference(flavour, "source_model")
    weights = str(flavour.get("local_base_model_path") or "") or weights
    words = tokenizer if tokenizer.is_dir() else _reference(flavour, "tokenizer")
    if weights is None or (isinstance(weights, Path) and not weights.is_dir()):
        raise unfinished(model, source)
    if flavour.get("peft_adaptor") and not (adapter / ADAPTER_CONFIG).is_file():
        raise unfinished(adapter / ADAPTER_CONFIG, source)
    return Layout(adapter, weights, words) if flavour.get("peft_adaptor") else Layout(weights, None, words)


def needed_files(tree: Tree, fetch: Fetch, settings: ModelSettings, source: str) -> list[str]:
    """What to download of a tree of artifacts. Whatever can be refused is refused before the weights."""
    policy = FilePolicy.of(settings)
    root, flavour = _find_root(tree, fetch, source)
    beside = _tokenizer_folder(tree, root)
    folders = _flavour_folders(root) if flavour else [root, *([] if beside is None else [beside])]
    if not flavour and beside is None and ADAPTER_CONFIG not in tree[root] and not policy.tokenizer:
        tokenizer_files(tree[root], source)
    needed = [posixpath.join(root, MLMODEL)] if flavour else []
    for folder in folders:
        names = tree.get(folder, ())
        chosen = small_files(names)
        if CONFIG in names and ADAPTER_CONFIG not in names:
            config = fetch(posixpath.join(folder, CONFIG))
            require_causal(read_json(config, source), source, policy)
            if has_weights(names):
                require_runnable(config, policy, source)
        if ADAPTER_CONFIG in names:
            chosen.append(adapter_entry(names, policy, source))
        elif has_weights(names) or (folder == root and not flavour):
            entry = weights_entry(names, policy, source)
            index = fetch(posixpath.join(folder, entry)) if entry.endswith(".json") else Path(entry)
            chosen += [entry, *weight_files(index, source)]
        if missing := sorted(set(chosen) - set(names)):
            raise unfinished(Path(missing[0]), source)
        needed += [posixpath.join(folder, name) for name in chosen]
    return list(dict.fromkeys(needed))


def _find_root(tree: Tree, fetch: Fetch, source: str) -> tuple[str, dict[str, Any] | None]:
    """The checkpoint nearest the top, and its transformers flavour if it has one."""
    for depth in range(DEPTH + 1):
        level = {
            folder: _flavour(fetch(posixpath.join(folder, MLMODEL)), source) if MLMODEL in names else None
            for folder, names in sorted(tree.items())
            if len(Path(folder).parts) == depth
        }
        roots = [folder for folder, flavour in level.items() if flavour or _is_model(tree[folder])]
        if len(roots) > 1:
            raise HarmonyError(
                f"{source} holds {len(roots)} checkpoints ({some(roots, 3)}). Name or register one of them."
            )
        if roots:
            return roots[0], level[roots[0]]
    raise HarmonyError(
        f"{source} holds no language model (no {CONFIG} with weights, and no adapter). If it is still "
        "being uploaded, wait; otherwise log it with mlflow.transformers, or log a save_pretrained folder."
    )


def _is_model(names: Collection[str]) -> bool:
    return ADAPTER_CONFIG in names or (CONFIG in names and has_weights(names))


def _flavour(path: Path, source: str) -> dict[str, Any] | None:
    """The transformers flavour in an MLmodel file, if it has one."""
    try:
        flavour = (yaml.safe_load(path.read_bytes()).get("flavors") or {}).get("transformers")
        return dict(flavour) if flavour else None
    except (yaml.YAMLError, AttributeError, TypeError, ValueError, RecursionError):
        raise unfinished(path, source) from None


def _flavour_folders(root: str) -> list[str]:
    return [posixpath.join(root, part) for part in ("model", "peft", "components/tokenizer")]


def _reference(flavour: dict[str, Any], part: str) -> str | None:
    """The hub's name for a part that MLflow logged by reference, without its files."""
    name, revision = flavour.get(f"{part}_name"), flavour.get(f"{part}_revision")
    return (f"{name}@{revision}" if revision else str(name)) if name else None


def _tokenizer_folder(tree: Tree, root: str) -> str | None:
    """A tokenizer that was logged next to the model, or above it, and not with it."""
    parent = posixpath.dirname(root)
    nearby = root, posixpath.join(root, "tokenizer"), posixpath.join(parent, "tokenizer"), parent
    beside = next((folder for folder in nearby if has_tokenizer(tree.get(folder, ()))), None)
    return None if beside == root else beside


def _walk(top: Path) -> Tree:
    tree = {}
    for folder, subfolders, names in os.walk(top, followlinks=True):
        parts = Path(folder).relative_to(top).parts
        tree["/".join(parts)] = names
        if len(parts) >= DEPTH:
            subfolders.clear()
    return tree
