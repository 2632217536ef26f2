"""Reduce logits, a block at a time, to log-likelihoods and mean distributions."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from harmony_assets.inference.encoding import EncodedItem
from harmony_assets.inference.packing import Placed

_BLOCK = 640  # positions whose logits exist at once


def wanted_nodes(placed: Sequence[Placed]) -> list[int]:
    """The nodes whose output is scored or averaged."""
    return sorted({one.nodes[at] for one in placed for at, _ in (*one.path.targets, *one.path.weights)})


class Totals:
    """One batch's running sums."""

    def __init__(self, items: Sequence[EncodedItem]) -> None:
        self.log_likelihoods = [np.zeros(len(item.token_counts)) for item in items]
        self.tokens = 0
        self._sums: Tensor | None = None

    def add(self, placed: Sequence[Placed], states: Tensor, logits: Callable[[Tensor], Tensor]) -> None:
        """Take in one row. `states` has a line for each of `wanted_nodes(placed)`."""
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


def _reduce(logits: Tensor, targets: list[tuple[int, int]], shares: Tensor) -> tuple[list[float], Tensor]:
    """The log-probabilities of (line, token) targets, and `shares @ softmax(logits)`. Overwrites `logits`."""
    lines, tokens = torch.tensor(targets, dtype=torch.long, device=logits.device).reshape(-1, 2).T
    logits.sub_(logits.amax(dim=1, keepdim=True))
    picked = logits[lines, tokens]
    norms = logits.exp_().sum(dim=1)
    return (picked - norms[lines].log()).tolist(), (shares / norms) @ logits
