"""What Harmony asks of a model, and what it gets back.

    name --Backend.identify--> ModelIdentity --Backend.load--> LoadedModel --run(prompts)--> Batches

Every command imports this module, so it imports no back end.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from harmony_assets.ids import ADDED_LATER

if TYPE_CHECKING:  # `harmony --help` imports this module
    import numpy as np
    from numpy.typing import NDArray


PASS_VERSION = 1  # raise it whenever the same checkpoint and prompts would give other numbers
TOP_TOKENS = 10
IN_MEMORY = "memory:"  # before the name of a model that was given as an object, in its source

Span = tuple[int, int]
Precision = Literal["fp32", "bf16", "fp16"]
PRECISIONS: tuple[Precision, ...] = ("fp32", "bf16", "fp16")
Capability = Literal[
    "loglikelihood",  # scores a prompt's options: multiple-choice items
    "generate",  # writes a response: open-ended items
    "distributions",  # gives each item's mean next-token distribution, from which subdomains are found
    "token_scores",  # scores each token of a text, for the contamination audit
]


@dataclass(frozen=True)
class Option:
    """One choice, as a context and the continuation whose log-likelihood is wanted.

    `own` holds the [start, stop) character ranges, in `context + continuation`, of the item's
    passage, question and choices. Template words and few-shot examples lie outside them.

        Question: What melts ice?\\nAnswer: heat
                  ^^^^^^^^^^^^^^^          ^^^^  own
    """

    context: str
    continuation: str  # with its leading space, if it has one
    own: tuple[Span, ...]


@dataclass(frozen=True)
class Turn:
    """One message of a chat."""

    role: Literal["system", "user", "assistant"]
    text: str


@dataclass(frozen=True)
class Sampling:
    """Random decoding. What is drawn depends on the seed, the item's id and `draw`, and on nothing else."""

    temperature: float
    top_p: float = 1.0
    seed: int = 0
    draw: int = 0  # which of the item's samples this is


@dataclass(frozen=True)
class Generation:
    """Writing, up to a stop string after any reasoning, the end-of-text token or the limit."""

    stop: tuple[str, ...] = ("\n",)
    max_new_tokens: int = 64
    # A chat's reply: it also stops at the end of its turn, and the limit gives way to a short context.
    whole_turn: bool = field(default=False, metadata={ADDED_LATER: True})
    sampling: Sampling | None = field(default=None, metadata={ADDED_LATER: True})  # None: greedy


@dataclass(frozen=True)
class Prompt:
    """What a model is asked for one item: its options. They usually share a context, but need not.

    Which option is right is left out on purpose: a predictive distribution cannot depend on it.
    """

    item_id: str  # only for naming the item in an error
    options: tuple[Option, ...]
    chat: tuple[Turn, ...] | None = None  # the turns before a context, which is then the user's last
    unconditional: bool = False  # also score each continuation under an empty context, for PMI
    generation: Generation | None = None  # write on from the one option, whose continuation is empty
    thinking: bool | None = None  # of a chat's reply; None: as its template has it
    template_args: tuple[tuple[str, str], ...] = ()  # for the chat template: names, and values as JSON
    by_letters: bool = False  # the options are letters, to be looked for among the likeliest next tokens


@dataclass(frozen=True)
class ItemOutput:
    """A model's answer to one prompt: scores for its options, or a response."""

    log_likelihoods: tuple[float, ...] = ()  # per option
    token_counts: tuple[int, ...] = ()  # scored tokens per option
    truncated: bool = False  # the prompt was too long, and was cut
    top_tokens: tuple[str, ...] = ()  # the likeliest of its predictive distribution
    top_probabilities: tuple[float, ...] = ()
    unconditional: tuple[float, ...] = ()  # per option, under an empty context, if that was asked for
    response: str | None = None  # what the model wrote, if it was asked to
    cut_off: bool = False  # it was still writing when it reached the limit
    greedy: tuple[bool, ...] = ()  # per option: each of its tokens was the likeliest. Empty if not known
    failure: str | None = None  # why a server gave no answer. The item is then counted apart


@dataclass(frozen=True)
class Batch:
    """The outputs of consecutive prompts that were computed together."""

    items: tuple[ItemOutput, ...]
    distributions: "NDArray[np.float32] | None" = None  # (items, vocabulary); rows sum to 1
    tokens: int = 0  # run through the model, without padding
    written_tokens: int | None = None  # those of them that a server wrote
    cost: float | None = None  # at the user's prices


@dataclass(frozen=True)
class ModelSettings:
    """The `[model]` table of harmony.toml. A back end reads the keys that apply to it.

    `precision` and `max_length` change the results. The devices and `batch_tokens` only round them.
    """

    device: str = "auto"  # or cpu, cuda, cuda:1, mps
    device_map: Literal["auto", "balanced", "sequential"] | None = None  # to spread the weights
    max_memory: dict[str, str] | None = field(default=None, hash=False)  # of weights: {"0": "70GiB"}
    precision: Literal["auto", "fp32", "bf16", "fp16"] | None = None  # None: auto on a GPU, else fp32
    batch_tokens: int | None = None  # None: a default for the device
    max_length: int | None = None  # None: the model's own context length
    trust_remote_code: bool = False
    allow_pickle: bool = False
    tokenizer: str | None = None  # a hub id or a folder; only for a checkpoint that has none


@dataclass(frozen=True, kw_only=True)
class ModelIdentity:
    """What is known of a model without loading it. A back end subclasses it to add what `load` needs."""

    id: str  # changes whenever the model's answers may: stored results are kept under it
    source: str  # as the user named it, with the back end's prefix
    architecture: str | None = None
    parameters: int | None = None
    revision: str | None = None
    step: int | None = None  # of its training, as it records it
    named_step: int | None = None  # as its name suggests it
    tokens_seen: int | None = None
    thinks: bool = False  # its chat template provides for reasoning
    precision: Precision | None = None  # its own, in which it was saved
    # Entered while its files are read, so that a cache does not evict them.
    hold: Callable[[], AbstractContextManager[object]] = field(default=nullcontext, compare=False)


class LoadedModel(ABC):
    """A model that is ready to answer prompts."""

    device: str = "cpu"  # where it runs, as the pass records it

    @abstractmethod
    def run(self, prompts: Sequence[Prompt], *, distributions: bool) -> Iterator[Batch]:
        """One output for each prompt, in order. An interrupted pass resumes at a batch's first prompt.

        `distributions` is true only for a back end with that capability.
        """

    def prepare(self, prompts: Sequence[Prompt]) -> Sequence[Prompt]:
        """The same prompts, made ready for `run` as far as that needs no device: tokenised, for example.

        It is called in another thread, while earlier prompts are being run.
        """
        return prompts

    def token_scores(self, item_id: str, text: Option) -> "NDArray[np.float32]":
        """Min-K%++'s score of each of the text's own tokens. Only for a back end with that capability."""
        raise NotImplementedError

    @property
    def fallback_reason(self) -> str | None:
        """Why a slower path, with the same results, was taken. None if none was."""
        return None

    @property
    def peak_device_bytes(self) -> int:
        """The most that it has held on an accelerator since `run` began."""
        return 0


class Backend(ABC):
    """A kind of model. List a subclass in `registry.py`, and keep its module quick to import."""

    capabilities: ClassVar[Set[Capability]]
    remote: ClassVar[bool] = False  # it only sends requests, so it needs no cluster and unloads no model

    def __init__(self, settings: ModelSettings, cache: Path) -> None:
        self.settings = settings
        self.cache = cache  # a folder for what is slow to work out again

    @abstractmethod
    def identify(self, source: str) -> ModelIdentity:
        """The model that `source` names. It loads nothing: finished pairs are looked up by this alone."""

    @abstractmethod
    def load(self, model: ModelIdentity) -> LoadedModel:
        """Called once for all of a model's benchmarks, in this process or on a Dask worker."""

    def precisions(self) -> Sequence[Precision]:
        """Those that may be chosen for a model on this machine's device, where the settings name none."""
        return ["fp32"]

    def resolve_on_worker(self, model: ModelIdentity) -> ModelIdentity:
        """The same model, as a Dask worker finds it. Only one that has local files needs this."""
        return model
