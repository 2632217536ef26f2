"""What a harness's model arguments mean: other weights, another way of asking, or nothing at all.

The harnesses pass them on to the same libraries, so one vocabulary serves them all.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from harmony_assets.ids import canonical_json, content_id
from harmony_assets.importers.documents import comparable_settings

_SECRET = re.compile(
    r"(.*_)?(\w*api_?key|key|secret|passw(or)?d|auth\w*|credentials?|headers?|cookies?|prox(y|ies)|env_vars)(_.*)?"
    r"|(?!.*(think|[be]os|pad|prefix|image)_)\w*token"
)
_SPEED_OR_PLACE = re.compile(
    r"\w*(batch|parallel(?!_tool)|device|memory|offload|timeout|retr(y|ies)|concurren|connections|prefill"
    r"|cuda_?graph|log_?probs|region|download_dir|seed)\w*|(tp|dp|pp|ep)_(size|plan|degree)|(?!kv_)\w*cach(e|ing)\w*"
    r"|trust_remote_code|attn_implementation|(attention|sampling|tokenizer|distributed_executor)_backend"
    r"|use_fast_tokenizer|tokenizer_mode|tokenized_requests|enforce_eager|compile|low_cpu_mem_usage|gpus"
    r"|swap_space|max_num_seqs|mem_fraction_static|num_nodes|is_async|use_accelerate|use_safetensors"
    r"|local_files_only|max_lora_rank|enable_lora|disable_(log\w*|custom_all_reduce)|verbose|stream(ing)?"
    r"|host|port|lazy_init|service_tier|verify_certificate|ca_cert_path|org_to_bill|instance_(size|type)"
)
_ASKING = re.compile(
    r"\w*(think|reasoning(?!_summary)|effort|verbosity|penalty|use_chat_template|chat_template_(kw)?args)\w*"
    r"|temperature|top_p|top_k|min_p|do_sample"
)
_FILES = ("subfolder", "gguf_file")
_OTHER_WEIGHTS = {  # how each is written in the model's name; {} is its value
    "load_in_4bit": "4bit",
    "load_in_8bit": "8bit",
    "bnb_4bit_quant_type": "{}",
    "quantization": "{}",
    "autogptq": "gptq-{}",  # true, or a file
    "gptqmodel": "gptq",
    "ckpt_step": "step{}",
    "steer_path": "{}",
}
# Text under any other name may be a key, so only its hash is kept.
_READABLE = re.compile(r"\w*(dtype|precision|tokenizer|pretrained|_model|model_path|provider|backend|effort)")
_WORD = re.compile(r"[\w./+-]{1,40}")
_UNSET = ("", "none", "auto")


@dataclass(frozen=True)
class ModelArguments:
    """A run's model arguments by what they change. Keys and passwords are in none of the fields."""

    suffix: str  # for the model's name, such as /q4.gguf@step9+4bit
    asking: dict[str, str]  # for the fingerprint
    settings: dict[str, str]  # those, and all that may matter, for `Log.settings`

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "ModelArguments":
        weights, asking, settings = {}, {}, {}
        for path, value in _flat(arguments):
            name = path.rpartition(".")[2]
            if name == "dtype" and value in ("4bit", "8bit"):  # as lighteval asks for it
                name, value = f"load_in_{value}", "true"
            if name in (*_FILES, "revision", *_OTHER_WEIGHTS):
                weights[name] = value
            elif not _SPEED_OR_PLACE.fullmatch(name):
                readable = _READABLE.fullmatch(name) or re.fullmatch(r"true|false|-?[\d.]{1,9}", value)
                settings[path] = _word(value) if readable else _hash(value)
                if any(map(_ASKING.fullmatch, path.split("."))):
                    asking[path] = value
        return cls(_suffix(weights), asking, settings)

    @property
    def protocol(self) -> str:
        """What the name of the protocol ends in."""
        said = {value for path, value in self.asking.items() if path.endswith("enable_thinking")}
        return ".thinking" if "true" in said else ".nothinking" if "false" in said else ""


def parse_arguments(written: str | Mapping[str, Any] | None) -> dict[str, Any]:
    """Arguments that are written a=1,b=2. A value may itself hold commas."""
    if not isinstance(written, str):
        return dict(written or {})
    pairs = (part.partition("=") for part in re.split(r",(?=\s*[A-Za-z_]\w*\s*=)", written.strip(" ,")))
    return {name.strip(): value.strip().strip("'\"") for name, sign, value in pairs if sign}


def run_settings(settings: Mapping[str, Any]) -> dict[str, str]:
    """A task's settings for `Log.settings`: a word as it is, and any longer text as its hash."""
    return {path: _word(value) for path, value in _flat(settings)}


def without_login(text: str) -> str:
    """The text without the user, password and query of any address in it."""
    return re.sub(r"(://)(?:[^/\s]*@)?([^?\s]*)\S*", r"\1\2", text)


def _flat(settings: Mapping[str, Any], outer: str = "") -> Iterator[tuple[str, str]]:
    """Each setting that is set and is no secret, as text, under its path: a.b for a nested one."""
    for name, value in settings.items():
        if value in (None, [], {}) or _SECRET.fullmatch(str(name).lower().replace("-", "_")):
            continue
        if isinstance(value, Mapping):
            yield from _flat(value, f"{outer}{name}.")
            continue
        held = comparable_settings(value)
        text = without_login(held) if isinstance(held, str) else canonical_json(held)
        if text.lower() not in _UNSET:
            yield f"{outer}{name}", text.lower() if text.lower() in ("true", "false") else text


def _suffix(weights: Mapping[str, str]) -> str:
    given = {name: value for name, value in weights.items() if value != "false"}
    files = "".join(f"/{given[name].strip('/')}" for name in _FILES if name in given)
    revision = "" if given.get("revision", "main") == "main" else f"@{given['revision']}"
    others = (form.format(given[name]) for name, form in _OTHER_WEIGHTS.items() if name in given)
    return files + revision + "".join(f"+{other.removesuffix('-true')}" for other in others)


def _word(text: str) -> str:
    return text if _WORD.fullmatch(text) else _hash(text)


def _hash(text: str) -> str:
    return content_id(text)[:6]
