"""Which of transformers' classes runs a checkpoint, and whether it can be run here, from its config alone."""

import inspect
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES
from transformers.quantizers.auto import AutoHfQuantizer

from harmony_assets.errors import HarmonyError
from harmony_assets.models.hf.devices import DTYPES
from harmony_assets.models.hf.messages import cause_of, quiet

# As they are, these would be multiplied by kernels that transformers downloads from the hub.
_DEQUANTISED = ("fp8", "mxfp8", "mxfp4", "metal")
_ONLY_WITH_KERNELS = ("eetq", "nvfp4")


def require_runnable(config_file: Path, source: str, *, trusted: bool) -> None:
    """Refuse a checkpoint of one of transformers' own architectures that could not be loaded and scored."""
    with quiet():
        config = read_config(config_file.parent, source, own_code=False)
        auto_class(config, source, own_code=False)
        fit_quantisation(config, source, trusted=trusted)


def read_config(folder: Path, source: str, *, own_code: bool) -> Any:
    named = transformers.PreTrainedConfig.get_config_dict(folder, local_files_only=True)[0].get("model_type")
    if not own_code and str(named) not in transformers.CONFIG_MAPPING:
        raise HarmonyError(
            f"{source} has an architecture ({named or 'unnamed'}) that transformers "
            f"{transformers.__version__} does not know. Upgrade transformers, or run it on a server."
        )
    try:
        return transformers.AutoConfig.from_pretrained(
            folder, local_files_only=True, trust_remote_code=own_code
        )
    except Exception as error:  # each architecture checks its config in its own way
        raise HarmonyError(
            f"{source}: config.json could not be loaded: {cause_of(error)}. "
            "Check that it is whole, and that the installed transformers can load it."
        ) from error


def auto_class(config: Any, source: str, *, own_code: bool) -> Any:
    """The class that loads the checkpoint as a language model. One that reads images gets text alone."""
    kind, offered = type(config), getattr(config, "auto_map", None) or ()
    if config.is_encoder_decoder:
        if own_code or kind in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING:
            return transformers.AutoModelForSeq2SeqLM
    elif own_code:
        sees = "AutoModelForImageTextToText" in offered and "AutoModelForCausalLM" not in offered
        return transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
    elif _predicts_text(config):
        if kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            return transformers.AutoModelForCausalLM
        seeing = transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING.get(kind, None)
        if seeing and _needs_only_text(seeing):
            return transformers.AutoModelForImageTextToText
    raise not_causal(source, config.model_type)


def not_causal(source: str, architecture: str | None) -> HarmonyError:
    return HarmonyError(
        f"{source} ({architecture}) is not a causal language model. "
        "Name a decoder-only or encoder-decoder text model, such as openai-community/gpt2."
    )


def _predicts_text(config: Any) -> bool:
    """False for an encoder, which transformers would load as a causal model, and for one without a head."""
    text = config.get_text_config()
    causal = getattr(config, "is_decoder", False) or getattr(config, "causal", False)
    if type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not causal:
        return False
    if getattr(text, "use_bidirectional_attention", None) in (True, "all"):
        return False
    headless = config.architectures == [MODEL_MAPPING_NAMES.get(config.model_type)]
    return not headless or bool(getattr(text, "tie_word_embeddings", True))


def _needs_only_text(kind: Any) -> bool:
    images = inspect.signature(kind.forward).parameters.get("pixel_values")
    return images is None or images.default is not images.empty


def fit_quantisation(config: Any, source: str, *, trusted: bool, precision: str | None = None) -> None:
    """Set a quantised checkpoint's config to load in `precision` with no hub code, or refuse it."""
    tables = (getattr(part, "quantization_config", None) for part in (config, config.get_text_config()))
    if not (table := next(filter(None, tables), None)):
        return
    method = table.get("quant_method", "bitsandbytes" if "load_in_4bit" in table else "an unnamed method")
    if method in _DEQUANTISED:
        table["dequantize"] = True
    elif method in _ONLY_WITH_KERNELS and not trusted:
        raise HarmonyError(
            f"{source} is quantised with {method}, for which transformers downloads kernels from the hub and "
            "runs them. Pass --trust-remote-code if you are willing to, or name an unquantised copy."
        )
    try:
        if not AutoHfQuantizer.supports_quant_method(table):
            raise ValueError("transformers does not know that method")
        quantiser = AutoHfQuantizer.from_config(dict(table), pre_quantized=True)
        quantiser.validate_environment(
            device_map="auto" if torch.cuda.is_available() else None, weights_only=True
        )
    except Exception as error:  # a missing package or device is reported in many ways
        raise HarmonyError(
            f"{source} is quantised with {method}, which cannot be loaded here: {cause_of(error)}.\n"
            "Mend that, or name an unquantised copy. For a cluster that can load it, name it as a folder."
        ) from error
    if precision and (forced := quantiser.update_dtype(DTYPES[precision])) != DTYPES[precision]:
        name = next(name for name, dtype in DTYPES.items() if dtype == forced)
        raise HarmonyError(
            f"{source} is quantised with {method}, which here runs in {name} and not in {precision}.\n"
            f"Give --precision {name}."
        )
