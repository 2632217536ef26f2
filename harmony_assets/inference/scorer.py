"""One pass of a model over prompts: log-likelihoods and predictive distributions together."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.inference import forward, loading, packing, verification
from harmony_assets.inference.checkpoints import Checkpoint
from harmony_assets.inference.devices import choose_device, default_batch_tokens, is_out_of_memory
from harmony_assets.inference.encoding import EncodedItem, Encoder
from harmony_assets.inference.head import Head, install_head
from harmony_assets.inference.options import LoadOptions
from harmony_assets.inference.outputs import TOP_TOKENS, Batch, ItemOutput
from harmony_assets.inference.totals import Totals, wanted_nodes
from harmony_assets.prompts import Prompt

_PROBE_TOKENS = 24
_CHEAP_WINDOW = 128  # a longer sliding window is checked when an item first exceeds it


class Scorer:
    """A loaded model. Get one from `load_scorer`.

    `fallback_reason` is None if the packed path agreed with a plain forward pass. Otherwise
    sequences are run one at a time, with the same results, and it says why.
    """

    def __init__(self, name: str, model: Any, tokenizer: Any, options: LoadOptions) -> None:
        self.device = str(model.device)
        self.max_length = loading.context_length(model, tokenizer, options)
        self._name, self._model, self._tokenizer = name, model, tokenizer
        self._batch_tokens = options.batch_tokens or default_batch_tokens(model.device.type)
        self._encoder = Encoder(tokenizer, self.max_length)
        self._embeddings: int = model.get_input_embeddings().weight.shape[0]
        self._window = forward.sliding_window(model)
        self._packable = min(verification.longest_packable(model) or self.max_length, self.max_length)
        self._head = install_head(model)
        cheap = self._window if self._window and self._window <= _CHEAP_WINDOW else 0
        self.fallback_reason = verification.known_obstacle(model) or self._check(cheap + _PROBE_TOKENS)
        self._packs = self.fallback_reason is None

    def run(self, prompts: Sequence[Prompt]) -> Iterator[Batch]:
        """Score the prompts in order. Starting again from a batch's first item gives the same bits."""
        for items in packing.batches(map(self._encode, prompts), self._batch_tokens):
            with _running(self._name):
                batch = self._score(items)
            yield batch

    def _encode(self, prompt: Prompt) -> EncodedItem:
        item = self._encoder.encode(prompt)
        highest = max(max(*path.tokens, *(token for _, token in path.targets)) for path in item.paths)
        if highest >= self._embeddings:
            raise HarmonyError(
                f"{self._name}: item {item.item_id} has token {highest}, but the model knows only "
                f"{self._embeddings}. Save the model with the tokenizer that it was trained with."
            )
        return item

    def _check(self, length: int) -> str | None:
        if self._head is None:
            return "the model's output head is not a plain linear layer"
        tokens = verification.probe_tokens(self._tokenizer, min(length, self._packable))
        return verification.mismatch(self._model, self._head, tuple(t % self._embeddings for t in tokens))

    @cached_property
    def _packs_past_window(self) -> bool:
        if self._window and self._window > _CHEAP_WINDOW and (reason := self._check(2 * self._window)):
            self.fallback_reason = f"for items longer than the sliding window, {reason}"
            return False
        return True

    def _can_pack(self, items: list[EncodedItem]) -> bool:
        longest = max(len(path.tokens) for item in items for path in item.paths)
        if not self._packs or longest > self._packable:
            return False
        return longest <= (self._window or longest) or self._packs_past_window

    def _score(self, items: list[EncodedItem]) -> Batch:
        totals = self._packed(items, self._head) if self._head and self._can_pack(items) else None
        if totals is None or not totals.finite():
            totals = self._plain(items)  # in a row, one item's NaN spreads to the others
        distributions = totals.distributions()
        outputs = tuple(map(self._describe, items, totals.log_likelihoods, distributions))
        return Batch(outputs, distributions, totals.tokens)

    def _packed(self, items: list[EncodedItem], head: Head) -> Totals:
        totals = Totals(items)
        rows = packing.pack(items, packing.row_size(self._batch_tokens))
        for stack in packing.stacks(rows, self._batch_tokens):
            for row, states in zip(stack, forward.packed_states(self._model, head, stack), strict=True):
                totals.add(row.placed, states[wanted_nodes(row.placed)], head.blocks)
                totals.tokens += len(row)
        return totals

    def _plain(self, items: list[EncodedItem]) -> Totals:
        totals = Totals(items)
        for index, item in enumerate(items):
            for path in item.paths:
                placed = [packing.Placed(index, path, list(range(len(path.tokens))))]
                logits = forward.plain_logits(self._model, path.tokens, wanted_nodes(placed))
                totals.add(placed, logits, lambda lines: [lines])
                totals.tokens += len(path.tokens)
        return totals

    def _describe(
        self, item: EncodedItem, scores: NDArray[np.float64], distribution: NDArray[np.float32]
    ) -> ItemOutput:
        if not (np.isfinite(scores).all() and np.isfinite(distribution).all()):
            raise HarmonyError(
                f"{self._name} gave NaN or an infinite score on item {item.item_id}. "
                "Its training may have diverged: check the weights, or try fp32 if you used bf16."
            )
        top = torch.from_numpy(distribution).topk(min(TOP_TOKENS, len(distribution)))
        return ItemOutput(
            log_likelihoods=tuple(scores.tolist()),
            token_counts=item.token_counts,
            truncated=item.truncated,
            top_tokens=tuple(map(self._spell, top.indices.tolist())),
            top_probabilities=tuple(top.values.tolist()),
        )

    def _spell(self, token: int) -> str:
        # A head is often padded past the tokenizer's vocabulary.
        text = self._tokenizer.decode([token]) if token < self._spellable else ""
        return text or f"<{token}>"

    @cached_property
    def _spellable(self) -> int:
        return len(self._tokenizer)


def load_scorer(checkpoint: Checkpoint, options: LoadOptions) -> Scorer:
    """Load the checkpoint, and check the packed path against a plain forward pass."""
    if options.batch_tokens is not None and options.batch_tokens < 1:
        raise HarmonyError(f"A batch of {options.batch_tokens} tokens holds nothing. Give 1 or more.")
    device = choose_device(options.device)
    with _running(checkpoint.name), checkpoint.hold():
        tokenizer = loading.load_tokenizer(checkpoint, options)
        model = loading.load_model(checkpoint, options, device)
        with loading.explained(checkpoint, "model"):  # its first forward pass
            if verification.looks_ahead(model):
                raise loading.not_causal(checkpoint)
        return Scorer(checkpoint.name, model, tokenizer, options)


@contextlib.contextmanager
def _running(name: str) -> Iterator[None]:
    try:
        with loading.quiet(), torch.no_grad():
            yield
    except Exception as error:
        if isinstance(error, HarmonyError) or not is_out_of_memory(error):
            raise
        raise TransientError(
            f"{name} ran out of memory. Free some, or use bf16, fewer tokens in a batch "
            "or a lower maximum length."
        ) from error
