"""One pass of a model over prompts: log-likelihoods and predictive distributions together."""

import contextlib
import gc
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.models.base import (
    TOP_TOKENS,
    Batch,
    LoadedModel,
    ModelSettings,
    Option,
    Prompt,
)
from harmony_assets.models.hf import checks, kinds, loading
from harmony_assets.models.hf.causal import CausalPass
from harmony_assets.models.hf.chat import Chat
from harmony_assets.models.hf.checkpoints import Checkpoint
from harmony_assets.models.hf.decoding import NotFiniteError
from harmony_assets.models.hf.devices import (
    choose_device,
    default_batch_tokens,
    exact_products,
    input_device,
    is_out_of_memory,
)
from harmony_assets.models.hf.encoding import Tokeniser, unknown_token
from harmony_assets.models.hf.forward import plain_logits
from harmony_assets.models.hf.messages import quiet
from harmony_assets.models.hf.seq2seq import Seq2SeqPass

_AFTER_NAN = {
    "bf16": "Its training may have diverged: check the weights, or try --precision fp32.",
    "fp16": "It has probably overflowed fp16, which ends at 65,504. Give --precision bf16 or fp32.",
}
_MOST_TOKENS = 256  # the last of a long text: each takes a row as wide as the vocabulary
_ROWS = 4  # few enough to stay in a processor's cache


class _Pass(Protocol):
    """What differs between kinds of model. Its items have an `item_id`, and its outputs no top tokens."""

    @property
    def fallback_reason(self) -> str | None: ...

    def encode(self, prompt: Prompt) -> Any:
        """The prompt as an item. It does not use the model, so another thread may call it."""

    def batches(self, items: Iterable[Any], *, distributions: bool) -> Iterator[list[Any]]: ...

    def compute(self, items: list[Any]) -> Batch: ...

    def shrink(self) -> bool:
        """Halve the batches from now on. False if they were as small as they can usefully be."""


@dataclass(frozen=True, kw_only=True)
class _Prepared(Prompt):
    """A prompt, with the item that a pass has made of it."""

    item: Any


class Scorer(LoadedModel):
    """A loaded transformers model. Get one from `load_scorer`."""

    def __init__(self, name: str, model: Any, tokenizer: Any, settings: ModelSettings) -> None:
        self.device = str(input_device(model))
        self.max_length = loading.context_length(model, tokenizer, settings)
        self._name, self._model, self._tokenizer = name, model, tokenizer
        self._precision = settings.precision
        self._chat = Chat(name, tokenizer)
        self._spelt: dict[int, str] = {}
        batch_tokens = settings.batch_tokens or default_batch_tokens(model)
        kind = Seq2SeqPass if model.config.is_encoder_decoder else CausalPass
        self._pass: _Pass = kind(name, model, tokenizer, self.max_length, batch_tokens)

    @property
    def fallback_reason(self) -> str | None:
        return self._pass.fallback_reason

    @property
    def peak_device_bytes(self) -> int:
        return torch.cuda.max_memory_allocated(self.device) if self.device.startswith("cuda") else 0

    def prepare(self, prompts: Sequence[Prompt]) -> Sequence[Prompt]:
        prepared: list[Prompt] = []
        with contextlib.suppress(HarmonyError):  # `run` raises it again, after the batches before it
            for prompt in prompts:
                prepared.append(_Prepared(**vars(prompt), item=self._encode(prompt)))
        return [*prepared, *prompts[len(prepared) :]]

    def run(self, prompts: Sequence[Prompt], *, distributions: bool = True) -> Iterator[Batch]:
        """Score the prompts in order. Starting again from a batch's first item gives the same bits.

        A batch that runs out of memory is tried again at half the size, which the later ones keep.
        """
        if self.device.startswith("cuda"):
            torch.cuda.reset_peak_memory_stats(self.device)
        done, batches = 0, self._batches(prompts, distributions)
        while done < len(prompts):
            with running(self._name, self._precision):
                if (batch := self._next(batches)) is None:
                    gc.collect()
                    batches = self._batches(prompts[done:], distributions)
                    continue
            done += len(batch.items)
            yield batch

    def _encode(self, prompt: Prompt) -> Any:
        if isinstance(prompt, _Prepared):
            return prompt.item
        return self._pass.encode(self._chat.apply(_checked(prompt)))

    def _batches(self, prompts: Sequence[Prompt], distributions: bool) -> Iterator[list[Any]]:
        return self._pass.batches(map(self._encode, prompts), distributions=distributions)

    def _next(self, batches: Iterator[list[Any]]) -> Batch | None:
        """Compute the next batch. None if it did not fit in memory, and batches have been made smaller."""
        try:
            items = next(batches)
            batch = self._pass.compute(items)
        except Exception as error:
            if isinstance(error, HarmonyError) or not (is_out_of_memory(error) and self._pass.shrink()):
                raise
            return None
        return self._described(batch, [item.item_id for item in items])

    def token_scores(self, item_id: str, text: Option) -> NDArray[np.float32]:
        """The text's standardised scores. An encoder-decoder does not predict its input, and has none."""
        if self._model.config.is_encoder_decoder:
            return np.empty(0, np.float32)
        with running(self._name, self._precision):
            tokeniser = Tokeniser(self._tokenizer)
            return standardised_scores(self._name, self._model, tokeniser, self.max_length, item_id, text)

    def _described(self, batch: Batch, ids: list[str]) -> Batch:
        """The batch with each distribution's likeliest tokens, after checking that all of it is finite."""
        rows = None if batch.distributions is None else torch.from_numpy(batch.distributions)
        sums = [0.0] * len(ids) if rows is None else rows.sum(dim=1).tolist()
        for item_id, output, total in zip(ids, batch.items, sums, strict=True):
            if not all(map(math.isfinite, (*output.log_likelihoods, *output.unconditional, total))):
                raise NotFiniteError(item_id)
        if rows is None:
            return batch
        top = rows.topk(min(TOP_TOKENS, rows.shape[1]))
        outputs = (
            replace(output, top_tokens=tuple(map(self._spell, tokens)), top_probabilities=tuple(values))
            for output, tokens, values in zip(
                batch.items, top.indices.tolist(), top.values.tolist(), strict=True
            )
        )
        return replace(batch, items=tuple(outputs))

    def _spell(self, token: int) -> str:
        if token not in self._spelt:  # a head is often padded past the tokenizer's vocabulary
            text = self._tokenizer.decode([token]) if token < self._spellable else ""
            self._spelt[token] = text or f"<{token}>"
        return self._spelt[token]

    @cached_property
    def _spellable(self) -> int:
        return len(self._tokenizer)


def load_scorer(checkpoint: Checkpoint, settings: ModelSettings) -> Scorer:
    """Load the checkpoint, and check the packed path against a plain forward pass."""
    if settings.batch_tokens is not None and settings.batch_tokens < 1:
        raise HarmonyError(f"A batch of {settings.batch_tokens} tokens holds nothing. Give 1 or more.")
    device = choose_device(settings.device)
    with running(checkpoint.source, settings.precision), checkpoint.hold():
        tokenizer = loading.load_tokenizer(checkpoint, settings)
        model = loading.load_model(checkpoint, settings, device)
        with loading.explained(checkpoint, "model"):  # its first forward pass
            if not model.config.is_encoder_decoder and checks.looks_ahead(model):
                raise kinds.not_causal(checkpoint.source, checkpoint.architecture)
        return Scorer(checkpoint.source, model, tokenizer, settings)


def _checked(prompt: Prompt) -> Prompt:
    if not prompt.options:
        raise HarmonyError(f"Item {prompt.item_id} has no choices. Give it some, or leave it out.")
    texts = [turn.text for turn in prompt.chat or ()]
    texts += [text for option in prompt.options for text in (option.context, option.continuation)]
    try:
        "".join(texts).encode()
    except UnicodeError as error:  # half of a surrogate pair, which tokenizers refuse
        raise HarmonyError(f"Item {prompt.item_id} is not valid Unicode. Fix its text.") from error
    return prompt


@contextlib.contextmanager
def running(name: str, precision: str | None) -> Iterator[None]:
    """Set torch up for inference, and turn NaN and a lack of memory into messages."""
    try:
        with quiet(), torch.no_grad(), exact_products():
            yield
    except NotFiniteError as error:
        advice = _AFTER_NAN.get(precision or "fp32", "Its training may have diverged: check the weights.")
        raise HarmonyError(f"{name} gave NaN or an infinite score on item {error}. {advice}") from None
    except Exception as error:
        if isinstance(error, HarmonyError) or not is_out_of_memory(error):
            raise
        halve = "" if precision in ("bf16", "fp16") else "--precision bf16, "
        raise TransientError(
            f"{name} ran out of memory. Free some, or use {halve}a lower --max-length, "
            "or --device-map auto to spread it over several devices."
        ) from error


def standardised_scores(
    name: str, model: Any, tokeniser: Tokeniser, max_length: int, item_id: str, text: Option
) -> NDArray[np.float32]:
    """For each of the item's own tokens, (log p − μ) / σ, with μ and σ those of log p under the model."""
    bare, own = tokeniser.with_own(text.context + text.continuation, text.own)
    lead = tokeniser.lead
    cut = max(len(lead) + len(bare) - max_length, 0)
    tokens = lead + bare[cut:]
    places = [place for at in own if at >= cut and (place := at - cut + len(lead)) > 0][-_MOST_TOKENS:]
    if not places:
        return np.empty(0, np.float32)
    if max(tokens) >= (embeddings := model.get_input_embeddings().weight.shape[0]):
        raise unknown_token(name, item_id, max(tokens), embeddings)
    logits = plain_logits(model, tokens, [place - 1 for place in places])
    written = torch.tensor([tokens[place] for place in places], device=logits.device)
    scores = torch.cat(list(map(_standardised, logits.split(_ROWS), written.split(_ROWS)))).cpu().numpy()
    if not np.isfinite(scores).all():
        raise NotFiniteError(item_id)
    return scores


def _standardised(logits: torch.Tensor, written: torch.Tensor) -> torch.Tensor:
    logs = logits.log_softmax(dim=1).clamp_(min=-1e4)  # a masked token's -inf would give 0 × inf
    probabilities = logs.exp()
    logs -= torch.linalg.vecdot(probabilities, logs)[:, None]
    own = logs.gather(1, written[:, None])[:, 0]
    variance: torch.Tensor = torch.linalg.vecdot(probabilities, logs.square_())
    return own / variance.sqrt().clamp(min=1e-6)
