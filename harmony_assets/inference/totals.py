"""Reduce logits, a block at a time, to log-likelihoods and mean distributions."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from harmony_assets.inference.packing import Placed

_BLOCK = 512  # positions whose logits exist at once


class _Counted(Protocol):
    @property
    def token_counts(self) -> tuple[int, ...]: ...


def wanted_nodes(placed: Sequence[Placed]) -> list[int]:
    """The nodes whose output is scored or averaged."""
    return sorted({one.nodes[at] for one in placed for at, _ in (*one.path.targets, *one.path.weights)})


class Totals:
    """One batch's running sums."""

    def __init__(self, items: Sequence[_Counted]) -> None:
        self.log_likelihoods = [np.zeros(len(item.token_counts)) for item in items]
        self.tokens = 0
        self._sums: Tensor | None = None

    def add(
        self, placed: Sequence[Placed], states: Tensor, logits: Callable[[Tensor], Iterable[Tensor]]
    ) -> None:
        """Take in one row. `states` has a line for each of `wanted_nodes(placed)`, and `logits`
        turns some of those lines into blocks of columns."""
        line = {node: index for index, node in enumerate(wanted_nodes(placed))}
        first, last = placed[0].item, placed[-1].item
        weights = np.zeros((last - first + 1, len(line)), dtype=np.float32)
        targets = defaultdict(list)
        for one in placed:
            for position, weight in one.path.weights:
                weights[one.item - first, line[one.nodes[position]]] += weight
            for position, token in one.path.targets:
                block, offset = divmod(line[one.nodes[position]], _BLOCK)
                targets[block].append((offset, token, one))
        shares = torch.from_numpy(weights).to(states.device).split(_BLOCK, dim=1)
        for block, (part, share) in enumerate(zip(states.split(_BLOCK), shares, strict=True)):
            scores, mixture = _reduce(logits(part), [target[:2] for target in targets[block]], share)
            if self._sums is None:
                self._sums = mixture.new_zeros((len(self.log_likelihoods), mixture.shape[1]))
            self._sums[first : last + 1] += mixture
            for score, (_, _, one) in zip(scores, targets[block], strict=True):
                self.log_likelihoods[one.item][list(one.path.options)] += score

    def distributions(self) -> NDArray[np.float32]:
        """(items, vocabulary)."""
        assert self._sums is not None, "every item has a path"
        return (self._sums / self._sums.sum(dim=1, keepdim=True)).cpu().numpy()

    def finite(self) -> bool:
        assert self._sums is not None, "every item has a path"
        scores = np.concatenate(self.log_likelihoods)
        return bool(np.isfinite(scores).all() and self._sums.sum().isfinite())


def _reduce(
    blocks: Iterable[Tensor], targets: list[tuple[int, int]], shares: Tensor
) -> tuple[list[float], Tensor]:
    """The log-probabilities of (line, token) targets, and `shares @ softmax(logits)`.

    Each block is exponentiated in place, against its own maximum, while it is still in the cache.
    The softmax's denominators are folded into `shares` at the end.
    """
    lines, tokens = torch.tensor(targets, dtype=torch.long, device=shares.device).reshape(-1, 2).T
    picked = shares.new_zeros(len(targets))
    powers, peaks, sums = [], [], []
    for block in blocks:
        width = block.shape[1]
        picked = torch.where(tokens >= 0, block[lines, tokens.clamp(0, width - 1)], picked)
        tokens = tokens - width
        peaks.append(block.amax(dim=1).clamp_(min=torch.finfo(block.dtype).min))
        powers.append(block.sub_(peaks[-1][:, None]).exp_())
        sums.append(block.sum(dim=1))
    peak = torch.stack(peaks).amax(dim=0)
    scales = (torch.stack(peaks) - peak).exp()
    norms = (scales * torch.stack(sums)).sum(dim=0)
    mixtures = [(shares * scale) @ power for scale, power in zip(scales / norms, powers, strict=True)]
    return (picked - peak[lines] - norms[lines].log()).tolist(), torch.cat(mixtures, dim=1)
