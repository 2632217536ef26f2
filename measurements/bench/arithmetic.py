"""How fast the machine multiplies matrices, and how much multiplying a pass cannot do without."""

import time

import torch

from harmony_assets.models.base import Prompt
from harmony_assets.models.hf.encoding import Encoder


def multiply_rate(device: str, dtype: torch.dtype) -> float:
    """Operations a second in the best of ten products of large square matrices."""
    size, best = 3072 if device == "cpu" else 8192, float("inf")
    left, right, result = torch.randn((3, size, size), device=device, dtype=dtype)
    for _ in range(10):
        start = time.perf_counter()
        torch.mm(left, right, out=result)[0, 0].item()
        best = min(best, time.perf_counter() - start)
    return 2 * size**3 / best


def needed_operations(peer, prompts: list[Prompt], responses: list[str], *, distributions: bool) -> float:
    """Each distinct prefix goes through the layers once, and through the head if its output is used.

    Padding, masked attention and whatever Harmony computes twice count for nothing.
    """
    model, encoder = peer.model, Encoder(peer.tokenizer, peer.max_length)
    head = model.get_output_embeddings().weight.numel()
    tables = {id(module.weight) for module in model.modules() if isinstance(module, torch.nn.Embedding)}
    tables.add(id(model.get_output_embeddings().weight))
    layers = sum(weight.numel() for weight in model.parameters() if id(weight) not in tables)
    attention = 2 * model.config.hidden_size * model.config.num_hidden_layers  # for each key that is seen
    nodes, used, keys, written = {}, set(), 0, 0
    for at, item in enumerate(map(encoder.encode, prompts)):
        for path in item.paths:
            line = [-1]
            for position, token in enumerate(path.tokens):
                keys += (position + 1) * ((line[-1], token) not in nodes)
                line.append(nodes.setdefault((line[-1], token), len(nodes)))
            read = (*path.targets, *path.weights) if distributions else path.targets
            used.update(line[position + 1] for position, _ in read)
        if responses:
            new = len(peer.tokenizer.encode(responses[at], add_special_tokens=False))
            written, keys = written + new, keys + new * (len(item.paths[0].tokens) + new // 2)
    return 2 * (layers * (len(nodes) + written) + head * (len(used) + written) + attention * keys)
