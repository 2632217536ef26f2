"""Load a checkpoint's model, adapter and tokenizer quietly, or say why they cannot be."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer

from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import ModelSettings
from harmony_assets.models.hf import kinds
from harmony_assets.models.hf.checkpoints import Checkpoint
from harmony_assets.models.hf.devices import DTYPES, is_out_of_memory, placement, speed_up
from harmony_assets.models.hf.messages import cause_of
from harmony_assets.text import some

_DEFAULT_LENGTH = 2048  # lm-eval's, for a model that states none


def load_tokenizer(checkpoint: Checkpoint, settings: ModelSettings) -> Any:
    with explained(checkpoint, "tokenizer"):
        tokenizer = AutoTokenizer.from_pretrained(
            checkpoint.tokenizer,
            local_files_only=True,
            trust_remote_code=settings.trust_remote_code,
        )
        if not set(tokenizer.encode("the answer", add_special_tokens=False)) - set(tokenizer.all_special_ids):
            raise ValueError("its vocabulary is empty")
    return tokenizer


def safe_options(checkpoint: Checkpoint, settings: ModelSettings) -> dict[str, Any]:
    """Options of `from_pretrained` that download nothing, and run or unpickle only what the user allows."""
    return {
        "local_files_only": True,
        "trust_remote_code": checkpoint.own_code and settings.trust_remote_code,
        "use_safetensors": not (checkpoint.pickled and settings.allow_pickle),
        "use_kernels": False,  # on a GPU, transformers would download them from the hub and run them
    }


def load_model(checkpoint: Checkpoint, settings: ModelSettings, device: str) -> Any:
    """The model on its device, with its adapter, ready for inference."""
    precision = settings.precision or "fp32"
    if precision not in DTYPES:
        raise HarmonyError(f'There is no precision "{precision}" to load in. Choose fp32, bf16 or fp16.')
    safe = safe_options(checkpoint, settings)
    trust = safe["trust_remote_code"]
    with explained(checkpoint, "model"):
        config = kinds.read_config(checkpoint.folder, checkpoint.source, own_code=trust)
        loader = kinds.auto_class(config, checkpoint.source, own_code=trust)
        kinds.fit_quantisation(
            config, checkpoint.source, trusted=settings.trust_remote_code, precision=precision
        )
        # The default attention cannot soft-cap: by version it raises, or skips the cap in silence.
        capped = getattr(config.get_text_config(), "attn_logit_softcapping", None)
        loaded: Any = loader.from_pretrained(
            checkpoint.folder,
            config=config,
            dtype=DTYPES[precision],
            attn_implementation="eager" if capped else None,
            ignore_mismatched_sizes=True,  # so that they are reported below, by name
            output_loading_info=True,
            **safe,
            **placement(settings, device),
        )
        model, report = loaded
        _require_all_weights(report, checkpoint)
        if checkpoint.adapter:
            model = apply_adapter(model, checkpoint.adapter, checkpoint.source)
        speed_up((model if settings.device_map else model.to(device)).eval().requires_grad_(False))
        return model


def context_length(model: Any, tokenizer: Any, settings: ModelSettings) -> int:
    """The most tokens to read at once: the model's own limit, or a lower one that was asked for."""
    config = model.config.get_text_config()
    names = ("n_positions", "max_position_embeddings", "n_ctx", "max_seq_len")
    stated = next((int(n) for name in names if (n := getattr(config, name, None)) and n > 0), None)
    if settings.max_length is None:
        return stated or (tokenizer.model_max_length if tokenizer.model_max_length < 1e9 else _DEFAULT_LENGTH)
    if settings.max_length < 2:
        raise HarmonyError(f"A maximum length of {settings.max_length} leaves no room. Give 2 or more.")
    return min(settings.max_length, stated or settings.max_length)


def _require_all_weights(report: dict[str, Any], checkpoint: Checkpoint) -> None:
    random = sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})
    if random:
        raise HarmonyError(
            f"{checkpoint.source} has no weights of the right shape for {some(random, 3)}, "
            "which would be left random. Save the whole language model with its own config.json."
        )


@contextlib.contextmanager
def explained(checkpoint: Checkpoint, part: str) -> Iterator[None]:
    """Turn whatever goes wrong in loading `part` into one message."""
    try:
        yield
    except Exception as error:  # a damaged file can surface as nearly any exception
        if isinstance(error, HarmonyError) or is_out_of_memory(error):
            raise
        if "trust_remote_code" in str(error):
            raise HarmonyError(
                f"{checkpoint.source}: the {part} needs its own Python code to load. Read that code, "
                "and pass --trust-remote-code if you are willing to run it."
            ) from error
        raise HarmonyError(
            f"{checkpoint.source}: the {part} could not be loaded: {cause_of(error)}. "
            "Check that the files are whole, and that the installed transformers can load them."
        ) from error


def apply_adapter(model: Any, folder: Path, name: str) -> Any:
    """Put a PEFT adapter onto its base. The result is of the base's own class."""
    try:
        from peft import PeftModel, load_peft_weights
    except ImportError:
        raise HarmonyError(f"{name} is a PEFT adapter. To score it, run `pip install peft`.") from None

    _fit_vocabulary(model, load_peft_weights(str(folder), device="cpu"))
    tied = model.get_input_embeddings().weight is getattr(model.get_output_embeddings(), "weight", None)
    ends = model.get_input_embeddings(), model.get_output_embeddings()
    tuned = PeftModel.from_pretrained(model, str(folder), torch_device="cpu")
    # Only this call reports weights that found no place. Left out, the base would be scored in silence.
    report = tuned.load_adapter(str(folder), "default", torch_device="cpu")
    if astray := sorted([*report.missing_keys, *report.unexpected_keys]):
        raise HarmonyError(
            f"{name}: the adapter does not fit its base model ({astray[0]} is in only one of them). "
            "Check base_model_name_or_path in adapter_config.json."
        )
    # Merging is faster, but in bf16 it rounds small updates away, and with tied weights it changes both ends.
    touches_tied = tied and ends != (model.get_input_embeddings(), model.get_output_embeddings())
    mergeable = hasattr(tuned.base_model, "merge_and_unload") and model.dtype == torch.float32
    return tuned.merge_and_unload() if mergeable and not touches_tied else tuned.get_base_model()


def _fit_vocabulary(model: Any, weights: dict[str, torch.Tensor]) -> None:
    """Resize the embeddings for an adapter that was trained with added tokens, and carries them."""
    embeddings = model.get_input_embeddings()
    path = next(path for path, module in model.named_modules() if module is embeddings)
    for key, weight in weights.items():
        if key.endswith((f"{path}.weight", f"{path}.base_layer.weight")) and len(weight) != len(
            embeddings.weight
        ):
            model.resize_token_embeddings(len(weight), mean_resizing=False)
            return
