"""The kinds of task that Harmony does not run, told from a task's configuration and source alone."""

import re
from typing import Any

from harmony_assets.benchmarks.lm_eval_tasks.functions import Reach

_MARKING = ("process_results", "metric_list", "filter_list")
_EXECUTES = re.compile(
    r"exec|eval|code_eval|os\.(system|popen)|subprocess\..+|sympy\.(.+\.)?(parse_expr|sympify)"
)
_DOWNLOADS_CODE = {"evaluate.load", "trust_remote_code"}
_SENDS = re.compile(r"requests\.post|openai\..+")
_SETTINGS = {"until", "do_sample", "temperature", "top_p"}
LIMITS = ("max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")  # the first counts
_IDLE = {"num_beams": 1, "repetition_penalty": 1}


def refusal(config: dict[str, Any], whole: Reach) -> str | None:
    """Why a task cannot be run, as what follows its name in a sentence. `whole` is all of its code."""
    marking = Reach()
    marking.add([config.get(key) for key in _MARKING])
    if config.get("unsafe_code") or any(map(_EXECUTES.fullmatch, marking.names)):
        return "runs what the model writes as code"
    if config.get("output_type") == "loglikelihood_rolling":
        return "measures the perplexity of whole texts, and has no answers to mark"
    if "class" in config:
        return "is a Python class, which makes its own requests"
    if config.get("doc_to_image") or config.get("doc_to_audio"):
        return "shows the model images or sound"
    if whole.names & _DOWNLOADS_CODE or _has_hub_metric(config):
        return "downloads code from the Hugging Face hub and runs it"
    if any(map(_SENDS.fullmatch, marking.names)):
        return "sends the responses to an online service"
    settings = config.get("generation_kwargs") or {}
    for name, value in settings.items() if writes(config) else ():
        if name not in (*_SETTINGS, *LIMITS) and (name, value) not in _IDLE.items():
            return f"decodes with {name}, which Harmony does not have"
    return None


def writes(config: dict[str, Any]) -> bool:
    return kind(config) == "generate_until"


def kind(config: dict[str, Any]) -> str:
    return str(config.get("output_type", "generate_until"))


def _has_hub_metric(config: dict[str, Any]) -> bool:
    """Whether lm-eval would look for one of the task's metrics on the hub."""
    return not config.get("process_results") and any(
        entry.get("hf_evaluate") for entry in config.get("metric_list") or ()
    )
