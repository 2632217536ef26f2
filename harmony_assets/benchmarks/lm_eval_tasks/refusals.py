"""The kinds of task that Harmony does not run, told from a task's configuration and source alone."""

import re
from typing import Any

from harmony_assets.benchmarks.lm_eval_tasks.functions import Reach
from harmony_assets.benchmarks.lm_eval_tasks.library import package

_MARKING = ("process_results", "metric_list", "filter_list")
_EXECUTES = re.compile(
    r"exec|eval|code_eval|os\.(system|popen)|subprocess\..+|sympy\.(.+\.)?(parse_expr|sympify)"
)
_DOWNLOADS_CODE = {"evaluate.load", "trust_remote_code"}
_SENDS = re.compile(r"(requests|httpx|openai|urllib\.request)\..+")
_SETTINGS = {"until", "do_sample", "temperature", "top_p"}
LIMITS = ("max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")  # the first counts
_IDLE = {"num_beams": 1, "repetition_penalty": 1}


def refusal(config: dict[str, Any], whole: Reach) -> str | None:
    """Why a task cannot be run, as what follows its name in a sentence. `whole` is all of its code."""
    marking = Reach()
    marking.add([config.get(key) for key in _MARKING])
    if config.get("unsafe_code"):
        return "runs what the model writes as code"
    if executing := sorted(filter(_EXECUTES.fullmatch, marking.names)):
        return f"can run what the model writes as code (its marking uses {executing[0]})"
    if config.get("output_type") == "loglikelihood_rolling":
        return "measures the rolling perplexity of whole texts"
    if "class" in config:
        return "is a Python class with requests of its own making"
    if config.get("doc_to_image") or config.get("doc_to_audio"):
        return "shows the model images or sound"
    shipped = any(package() in file.parents for file in whole.sources)  # the user knows what their own does
    if shipped and whole.names & _DOWNLOADS_CODE:
        return "downloads code from the Hugging Face hub and runs it"
    if shipped and any(map(_SENDS.fullmatch, marking.names)):
        return "sends the responses to an online service"
    settings = config.get("generation_kwargs") or {}
    for name, value in settings.items() if writes(config) else ():
        if name not in (*_SETTINGS, *LIMITS) and (name, value) not in _IDLE.items():
            return f"decodes with {name}"
    return None


def writes(config: dict[str, Any]) -> bool:
    return kind(config) == "generate_until"


def kind(config: dict[str, Any]) -> str:
    return str(config.get("output_type", "generate_until"))
