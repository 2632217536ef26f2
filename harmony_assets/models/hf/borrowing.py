"""Borrowing a model that its owner has in memory, perhaps in the middle of training it.

The pass runs on the owner's own modules, so no weight is copied. It swaps some of them, and switches off
dropout; all of that is undone afterwards, whatever went wrong.
"""

import copy
import hashlib
import json
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePath
from typing import Any

import numpy as np
import torch
from accelerate.utils import extract_model_from_parallel  # type: ignore[import-untyped]
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.models.base import IN_MEMORY, ModelSettings
from harmony_assets.models.hf import checks, kinds
from harmony_assets.models.hf.checkpoints import Borrowed
from harmony_assets.models.hf.devices import DTYPES, exact_products, input_device, speed_up
from harmony_assets.models.hf.messages import cause_of, quiet
from harmony_assets.models.hf.scorer import Scorer, running
from harmony_assets.models.reasoning import provides_for_reasoning

_PIECE = 2**25  # bytes of a weight that are brought to the CPU at once
_BOOKKEEPING = ("_name_or_path", "transformers_version", "use_cache", "architectures")


@contextmanager
def borrowed(wrapped: Any, tokenizer: Any, name: str | None) -> Iterator[Borrowed]:
    """The model's identity, from which it can be run until the block ends.

    Without a `name`, it goes by that of its checkpoint and the start of its id.
    """
    if not isinstance(wrapped, torch.nn.Module):
        raise _no_language_model(wrapped)
    tokenizer = getattr(tokenizer, "tokenizer", tokenizer)  # a processor has one
    if not isinstance(tokenizer, PreTrainedTokenizerBase):
        raise HarmonyError(
            "A model in memory needs its tokenizer.\nGive the object, as in tokenizer=tokenizer."
        )
    with random_state_kept(wrapped), _modules_kept(wrapped):
        model = _for_inference(wrapped)
        tokenizer = copy.deepcopy(tokenizer)  # a call changes its padding and truncation
        identity = _content_id(model, tokenizer)
        stem = PurePath(model.name_or_path).name or model.config.model_type
        yield Borrowed(
            id=identity,
            source=IN_MEMORY + (name or f"{stem}-{identity[:6]}"),
            architecture=model.config.model_type,
            parameters=model.num_parameters(),
            thinks=provides_for_reasoning(str(tokenizer.chat_template or "")),
            precision=next(precision for precision in DTYPES if DTYPES[precision] == model.dtype),  # type: ignore[misc]
            model=model,
            tokenizer=tokenizer,
        )


def borrowed_scorer(held: Borrowed, settings: ModelSettings) -> Scorer:
    with running(held.source, settings.precision):
        if not held.model.config.is_encoder_decoder and checks.looks_ahead(held.model):
            raise kinds.not_causal(held.source, held.architecture)
        speed_up(held.model)
        return Scorer(held.source, held.model, held.tokenizer, settings)


@contextmanager
def random_state_kept(model: Any) -> Iterator[None]:
    """Dagster, MLflow and a stand-in's loading draw from the generators that the training uses."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    cards = {weight.device.index for weight in model.parameters() if weight.device.type == "cuda"}
    try:
        with torch.random.fork_rng(sorted(cards), device_type="cuda"):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


@contextmanager
def _modules_kept(model: Any) -> Iterator[None]:
    """Put back every attribute, child and buffer of each module and config, by reference."""
    modules = list(model.modules())
    configs = {
        id(own): own for one in modules if isinstance(own := vars(one).get("config"), PreTrainedConfig)
    }
    tables = [vars(one) for one in (*modules, *configs.values())]
    tables += [table for one in modules for table in (one._modules, one._buffers, one._parameters)]
    with ExitStack() as stack:
        for table in tables:
            stack.callback(table.update, dict(table))
            stack.callback(table.clear)
        yield


def _for_inference(wrapped: Any) -> Any:
    """The transformers model inside any wrappers, in evaluation mode, and without autocast or compilation."""
    weights = list(wrapped.parameters())
    sharded = any(hasattr(one, "ds_id") or hasattr(one, "device_mesh") for one in weights)
    if sharded or any(type(module).__name__ == "FullyShardedDataParallel" for module in wrapped.modules()):
        raise HarmonyError(
            "The model's weights are sharded, as under FSDP or ZeRO-3, so one process cannot run it.\n"
            "Score its saved checkpoints, for example with `harmony watch`."
        )
    model = extract_model_from_parallel(wrapped, keep_torch_compile=False)
    if hasattr(model, "get_base_model"):  # PEFT's layers are inside it
        if any(config.is_prompt_learning for config in model.peft_config.values()):
            raise HarmonyError("An adapter that learns a prompt cannot be scored.\nUse LoRA or the like.")
        model = model.get_base_model()
    if not (isinstance(model, PreTrainedModel) and model.can_generate()):
        raise _no_language_model(model)
    if model.dtype not in DTYPES.values():
        raise HarmonyError(f"The model's weights are {model.dtype}.\nGive one in fp32, bf16 or fp16.")
    for module in wrapped.modules():
        module.training = False
        vars(module).pop("_compiled_call_impl", None)
        if plain := vars(module).get("_original_forward"):  # accelerate's, under its autocast
            module.forward = plain
    config = model.config.get_text_config()
    with quiet():
        if getattr(config, "attn_logit_softcapping", None):  # as a checkpoint is loaded
            model.set_attn_implementation("eager")
        elif config._attn_implementation not in ("sdpa", "eager"):  # flash attention takes no tree of tokens
            model.set_attn_implementation("sdpa" if model._supports_sdpa else "eager")
    return model


def _no_language_model(thing: object) -> HarmonyError:
    return HarmonyError(
        f"A {type(thing).__name__} is not a language model of transformers.\n"
        "Give one with its output head, such as AutoModelForCausalLM loads."
    )


def _content_id(model: Any, tokenizer: Any) -> str:
    """A hash of the weights, the config and the tokenizer, and of one output.

    The output tells what the weights do not, such as that an adapter is switched off, or a hook steers it.
    """
    digest, tokens = hashlib.sha256(), torch.arange(3, 11, device=input_device(model))[None]
    inputs = {"decoder_input_ids": tokens} if model.config.is_encoder_decoder else {}
    try:
        with quiet(), torch.no_grad(), exact_products():
            logits = model(input_ids=tokens, use_cache=False, **inputs).logits
    except Exception as error:  # each architecture fails in its own way
        raise HarmonyError(
            f"The model cannot be run on text: {cause_of(error)}.\nCheck its devices."
        ) from error
    for name, tensor in (*model.state_dict().items(), ("logits", logits)):
        if isinstance(tensor, torch.Tensor) and not tensor.is_meta:
            digest.update(name.encode())
            for piece in tensor.detach().reshape(-1).view(torch.uint8).split(_PIECE):
                digest.update(piece.cpu().numpy())
    config = {key: value for key, value in model.config.to_dict().items() if key not in _BOOKKEEPING}
    vocabulary = (
        sorted(tokenizer.get_vocab().items()),
        tokenizer.encode("A b, 12.\n"),
        tokenizer.chat_template,
    )
    ends = getattr(model.generation_config, "eos_token_id", None), tokenizer.eos_token_id
    return content_id(digest.hexdigest(), json.dumps(config, sort_keys=True, default=str), vocabulary, ends)
