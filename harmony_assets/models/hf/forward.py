"""From tokens to log-likelihoods and mean distributions.

The model runs on packed rows under a tree mask, or on one plain sequence. `Head` turns its states into
logits, a block at a time, and `Totals` sums those up.
"""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Protocol

import numpy as np
import torch
from accelerate.utils import align_module_device  # type: ignore[import-untyped]
from numpy.typing import NDArray
from torch import Tensor, nn

from harmony_assets.models.hf import attention
from harmony_assets.models.hf.attention import Past, Prefixed
from harmony_assets.models.hf.devices import (
    cpu_linear,
    execution_device,
    has_bf16_units,
    input_device,
    prefers_onednn,
)
from harmony_assets.models.hf.encoding import Path
from harmony_assets.models.hf.packing import Placed, Row

_CPU_BLOCK = 1536  # tokens of the vocabulary: few enough that their logits stay in the cache
_ACCELERATOR_BLOCK = 32768


class Head(nn.Module):
    """Takes the place of a model's linear output head.

    Logits near 100 are multiples of 0.5 in bf16, so the product is taken in fp32. While `captured` is a list,
    the head only records its input: the packed path then calls `blocks` on the positions that it needs.
    """

    def __init__(self, linear: nn.Linear, config: Any) -> None:
        super().__init__()
        self.device = execution_device(linear)
        with align_module_device(linear):  # an offloaded head is brought in, and stays
            self.weight, self.bias = linear.weight, linear.bias
        self.captured: list[Tensor] | None = None
        self._block = _CPU_BLOCK if self.device.type == "cpu" else _ACCELERATOR_BLOCK
        self._scratch = torch.empty(0)
        self._onednn = self.device.type == "cpu" and prefers_onednn()
        # Products of 16-bit numbers are exact in fp32, so a GPU's units for them serve if they sum in fp32.
        self._native = self.device.type == "cuda" and (
            self.weight.dtype == torch.float16
            or (self.weight.dtype == torch.bfloat16 and has_bf16_units(self.device))
        )
        # What models do after their head. One that does something else fails the check at loading.
        self._cap: float | None = getattr(config, "final_logit_softcapping", None)
        multiplier, divisor = (getattr(config, name, None) or 1 for name in ("logit_scale", "logits_scaling"))
        self._scale: float = multiplier / divisor

    def forward(self, hidden: Tensor) -> Tensor:
        if self.captured is not None:
            self.captured.append(hidden)
            return hidden.new_empty((len(hidden), 0, len(self.weight)))
        logits = torch.cat(list(self._project(hidden.flatten(0, -2))), dim=1)
        return logits.view(*hidden.shape[:-1], -1)

    def blocks(self, hidden: Tensor) -> Iterator[Tensor]:
        """The logits of (positions, hidden), in blocks of columns, scaled and soft-capped as the
        model would. The next call overwrites them."""
        for logits in self._project(hidden):
            if self._scale != 1:
                logits.mul_(self._scale)
            if self._cap:
                logits.div_(self._cap).tanh_().mul_(self._cap)
            yield logits

    def logits(self, hidden: Tensor) -> Tensor:
        return torch.cat(list(self.blocks(hidden)), dim=1)

    def release(self) -> None:
        self._scratch = torch.empty(0)

    def _project(self, hidden: Tensor) -> Iterator[Tensor]:
        native = self._native and hidden.dtype == self.weight.dtype
        dtype, summed = (hidden.dtype, (torch.float32,)) if native else (torch.float32, ())
        hidden, lines = hidden.to(self.device, dtype), len(hidden)
        # Kept between calls: faulting in fresh pages for the logits costs a third as much as the product.
        if not self._onednn and len(self._scratch) < lines * len(self.weight):
            self.release()
            self._scratch = torch.empty((lines + 32) * len(self.weight), device=self.device)
        for start in range(0, len(self.weight), self._block):
            weight = self.weight[start : start + self._block].to(dtype)
            stop = start + len(weight)
            if self._onednn:
                logits = cpu_linear(hidden, weight, None)
            else:
                logits = self._scratch[lines * start : lines * stop].view(lines, -1)
                torch.mm(hidden, weight.T, *summed, out=logits)
            yield logits if self.bias is None else logits.add_(self.bias[start:stop])


def install_head(model: Any) -> Head | None:
    """Swap the model's head for a `Head`, if it is a plain linear layer."""
    linear = model.get_output_embeddings()
    if isinstance(linear, Head):  # a borrowed model is made ready again after a judge has run
        return linear
    if type(linear) is not nn.Linear or linear._forward_hooks or linear._forward_pre_hooks:
        return None
    head = Head(linear, model.config.get_text_config())
    model.set_output_embeddings(head)
    return head


def plain_logits(model: Any, tokens: tuple[int, ...], positions: list[int]) -> Tensor:
    """The model's own forward pass over one sequence: (positions, vocabulary)."""
    inputs, wanted = torch.tensor([tokens], device=input_device(model)), torch.tensor(positions)
    arguments = {"logits_to_keep": wanted} if accepts(model, "logits_to_keep") else {}
    logits: Tensor = model(input_ids=inputs, use_cache=False, **arguments).logits[0]
    # Some models take the argument and ignore it.
    return (logits if len(logits) == len(positions) else logits[wanted]).float()


def packed_states(model: Any, head: Head, rows: list[Row], cache: Prefixed | None = None) -> Tensor:
    """What the head would be given at each node: (rows, longest row, hidden). `cache` holds the prefix."""
    width, start, device = max(map(len, rows)), rows[0].start, head.device
    tokens = torch.tensor([row.tokens + [0] * (width - len(row)) for row in rows], device=device)
    positions = [[*range(start), *row.positions, *[0] * (width - len(row))] for row in rows]
    visible = np.ones((len(rows), width, start + width), dtype=np.bool_)
    visible[:, :, start:] = [row.visibility(width) for row in rows]
    places, mask = torch.tensor(positions, device=device), torch.from_numpy(visible).to(device)
    return masked_states(model, head, tokens, places, mask, cache)


def prefix_past(model: Any, head: Head, tokens: tuple[int, ...]) -> Past:
    """The keys and values of one sequence."""
    row, cache = Row(), Prefixed({}, record=True)
    row.add(0, Path(tokens, (), (), ()))
    packed_states(model, head, [row], cache)
    return cache.recorded


def masked_states(
    model: Any, head: Head, tokens: Tensor, positions: Tensor, visible: Tensor, cache: Any
) -> Tensor:
    """Run the model under a mask, and return what its head would be given.

    `visible` is (rows, tokens, keys) and `positions` is (rows, keys): the cache's, then the tokens'.
    """
    stored = {"use_cache": False} if cache is None else {"use_cache": True, cache_keyword(model): cache}
    mask, own = _masks(model, visible, positions), positions[:, -tokens.shape[1] :]
    with attention.replaced(model, cache):
        return head_inputs(model, head, input_ids=tokens, position_ids=own, attention_mask=mask, **stored)[0]


def head_inputs(model: Any, head: Head, **inputs: Any) -> tuple[Tensor, Any]:
    """Run the model short of its head. Returns what the head would be given, and the model's output."""
    head.captured = []
    try:
        output = model(**inputs)
        return head.captured[0], output
    finally:
        head.captured = None


def cache_keyword(model: Any) -> str:
    """The argument by which the model takes its cache. It depends on transformers' version too."""
    return next((name for name in ("cache", "cache_params") if accepts(model, name)), "past_key_values")


def _masks(model: Any, visible: Tensor, positions: Tensor) -> Tensor | dict[str, Tensor]:
    """The additive masks, with any sliding window applied: transformers uses a 4D mask as it comes."""

    def additive(allowed: Tensor) -> Tensor:
        mask = torch.zeros(allowed.shape, dtype=model.dtype, device=allowed.device)
        return mask.masked_fill_(~allowed, torch.finfo(model.dtype).min)[:, None]

    window = sliding_window(model)
    if window is None or int(positions.max()) < window:
        return additive(visible)
    sliding = additive(visible & (positions[:, -visible.shape[1] :, None] - window < positions[:, None, :]))
    if "full_attention" not in layer_types(model):
        return sliding
    return {"full_attention": additive(visible), "sliding_attention": sliding}


def layer_types(model: Any) -> set[str]:
    return set(getattr(model.config.get_text_config(), "layer_types", None) or ())


def sliding_window(model: Any) -> int | None:
    """How many tokens the model's sliding layers see, if it has any."""
    types = layer_types(model)
    window = getattr(model.config.get_text_config(), "sliding_window", None)
    return int(window) if window and (not types or "sliding_attention" in types) else None


def accepts(model: Any, argument: str) -> bool:
    """Whether the model's `forward` has this argument."""
    kind: Any = type(model)
    return argument in _parameters(kind)


@functools.cache
def _parameters(kind: Any) -> frozenset[str]:
    return frozenset(inspect.signature(kind.forward).parameters)


class _Counted(Protocol):
    @property
    def token_counts(self) -> tuple[int, ...]: ...


def _wanted_nodes(paths: Sequence[Placed]) -> list[int]:
    """The nodes whose output is scored or averaged."""
    return sorted(
        {
            placed.nodes[at] + placed.offset
            for placed in paths
            for at, _ in (*placed.path.targets, *placed.path.weights)
        }
    )


class Totals:
    """One batch's running sums. The logits of at most `positions` exist at once."""

    def __init__(self, items: Sequence[_Counted], positions: int = 512) -> None:
        self._positions = positions
        self.log_likelihoods = [np.zeros(len(item.token_counts)) for item in items]
        self.greedy = [[True] * len(item.token_counts) for item in items]
        self.tokens = 0
        self._sums: Tensor | None = None

    def add(
        self,
        paths: Sequence[Placed],
        states: Callable[[list[int]], Tensor],
        logits: Callable[[Tensor], Iterable[Tensor]],
    ) -> None:
        """Add the paths' scores and distributions to their items' sums.

        `states` gives a line for each of some nodes, and `logits` turns lines into blocks of columns. Neither
        is called before the host has done its part, as they wait for the device.
        """
        line = {node: index for index, node in enumerate(_wanted_nodes(paths))}
        if not line:
            return
        weights = np.zeros((len(self.log_likelihoods), len(line)), dtype=np.float32)
        height = -(-len(line) // -(-len(line) // self._positions))  # in blocks of equal size
        targets = defaultdict(list)
        for placed in paths:
            nodes, offset = placed.nodes, placed.offset
            if averaged := placed.path.weights:
                lines = [line[nodes[position] + offset] for position, _ in averaged]
                weights[placed.item, lines] += [weight for _, weight in averaged]
            for position, token in placed.path.targets:
                block, place = divmod(line[nodes[position] + offset], height)
                targets[block].append((place, token, placed))
        for block, part in enumerate(states(list(line)).split(height)):
            shares = weights[:, block * height : (block + 1) * height]
            items = np.flatnonzero(shares.any(axis=1))
            wanted = [target[:2] for target in targets[block]]
            scores, likeliest, mixture = _reduce(logits(part), wanted, shares[items])
            if mixture is not None:
                if self._sums is None:
                    self._sums = mixture.new_zeros((len(self.log_likelihoods), mixture.shape[1]))
                self._sums[torch.from_numpy(items)] += mixture
            for score, first, (_, _, placed) in zip(scores, likeliest, targets[block], strict=True):
                for option in placed.path.options:
                    self.log_likelihoods[placed.item][option] += score
                    self.greedy[placed.item][option] &= first

    def distributions(self) -> NDArray[np.float32] | None:
        """Each item's mean distribution: (items, vocabulary). None if no path had weights."""
        if self._sums is None:
            return None
        return (self._sums / self._sums.sum(dim=1, keepdim=True)).cpu().numpy()

    def finite(self) -> bool:
        scores = np.concatenate(self.log_likelihoods)
        return bool(np.isfinite(scores).all() and (self._sums is None or self._sums.sum().isfinite()))


def _reduce(
    blocks: Iterable[Tensor], targets: list[tuple[int, int]], weights: NDArray[np.float32]
) -> tuple[list[float], list[bool], Tensor | None]:
    """The log-probabilities of (line, token) targets, whether each is its line's likeliest, and
    `weights @ softmax(logits)` if there are any weights.

    Each block is exponentiated in place, against its own maximum, while it is still in the cache.
    The softmax's denominators are folded into the weights at the end.
    """
    first = next(blocks := iter(blocks))
    shares = torch.from_numpy(weights).to(first.device)
    lines, tokens = torch.tensor(targets, dtype=torch.long, device=first.device).reshape(-1, 2).T
    picked = shares.new_zeros(len(targets))
    powers, peaks, sums = [], [], []
    for block in chain([first], blocks):
        width = block.shape[1]
        picked = torch.where(tokens >= 0, block[lines, tokens.clamp(0, width - 1)], picked)
        tokens = tokens - width
        peaks.append(block.amax(dim=1).clamp_(min=torch.finfo(block.dtype).min))
        powers.append(block.sub_(peaks[-1][:, None]).exp_())
        sums.append(block.sum(dim=1))
    peak = torch.stack(peaks).amax(dim=0)
    scales = (torch.stack(peaks) - peak).exp()
    norms = (scales * torch.stack(sums)).sum(dim=0)
    parts = ((shares * scale) @ power for scale, power in zip(scales / norms, powers, strict=True))
    mixture = torch.cat(list(parts), dim=1) if len(shares) else None
    behind = picked - peak[lines]
    return (behind - norms[lines].log()).tolist(), (behind >= 0).tolist(), mixture
