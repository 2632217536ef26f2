"""Vectors for texts and for their tokens, from an encoder such as a sentence-transformers model."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoConfig, AutoModel

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.models.base import ModelSettings
from harmony_assets.models.hf import loading
from harmony_assets.models.hf.checkpoints import Checkpoint
from harmony_assets.models.hf.devices import choose_device, default_batch_tokens, is_out_of_memory
from harmony_assets.models.hf.messages import quiet

Vectors = NDArray[np.float32]

_WINDOW = 512  # tokens; a longer text is read in pieces, so that no part of it is lost


class Embedder:
    """A loaded encoder. Get one from `load_embedder`. A text's vectors do not depend on the texts' order."""

    def __init__(self, name: str, model: Any, tokenizer: Any, batch_tokens: int) -> None:
        self._name, self._model, self._tokenizer, self._batch_tokens = name, model, tokenizer, batch_tokens
        self._window = window_of(model, tokenizer)

    def sentence_vectors(self, texts: Sequence[str]) -> Vectors:
        """(texts, width): the mean of the last layer over all tokens, as sentence-transformers pools it."""
        sums: dict[str, Any] = dict.fromkeys(texts, 0)
        counts = dict.fromkeys(texts, 0)
        for text, _, states, _ in self._windows(texts):
            sums[text] += states.sum(axis=0)
            counts[text] += len(states)
        width = self._model.config.hidden_size
        means = [sums[text] / counts[text] if counts[text] else np.zeros(width) for text in texts]
        return np.array(means, np.float32).reshape(len(texts), width)

    def token_vectors(self, texts: Sequence[str]) -> list[Vectors]:
        """For each text, (tokens, width): the last layer at its own tokens, without the special ones."""
        nothing = np.empty((0, self._model.config.hidden_size), np.float32)
        pieces = {text: {-1: nothing} for text in texts}
        for text, place, states, own in self._windows(texts):
            pieces[text][place] = states[own]
        return [np.concatenate([pieces[text][place] for place in sorted(pieces[text])]) for text in texts]

    def _windows(self, texts: Sequence[str]) -> Iterator[tuple[str, int, Vectors, NDArray[np.bool_]]]:
        """Each window's text, its place, its states, and which of those are the text's own tokens."""
        cut = partial(cut_to_windows, self._tokenizer, window=self._window)
        windows = [(text, *window) for text in sorted(set(texts)) for window in cut(text)]
        windows.sort(key=lambda window: -len(window[2]))
        start = 0
        while start < len(windows):
            batch = windows[start : start + max(1, self._batch_tokens // len(windows[start][2]))]
            start += len(batch)
            states = self._states([tokens for _, _, tokens, _ in batch])
            for (text, place, tokens, own), row in zip(batch, states, strict=True):
                yield text, place, row[: len(tokens)], own

    def _states(self, rows: list[list[int]]) -> Vectors:
        width, padding = len(rows[0]), self._tokenizer.pad_token_id or 0
        try:
            with torch.inference_mode(), quiet():
                tokens = torch.tensor([row + [padding] * (width - len(row)) for row in rows])
                mask = torch.arange(width) < torch.tensor([len(row) for row in rows])[:, None]
                device = self._model.device
                output = self._model(input_ids=tokens.to(device), attention_mask=mask.long().to(device))
                states: Vectors = output.last_hidden_state.cpu().numpy()
        except (RuntimeError, ValueError, TypeError, IndexError, AttributeError, MemoryError) as error:
            if is_out_of_memory(error):
                raise TransientError(f"{self._name} ran out of memory.\nLower --batch-tokens.") from error
            raise _no_encoder(self._name, f"it failed with {type(error).__name__}") from error
        if not np.isfinite(states).all():
            raise _no_encoder(self._name, "it gives NaN or infinite vectors")
        return states


def window_of(model: Any, tokenizer: Any) -> int:
    """The most tokens that an encoder reads at once."""
    positions = getattr(model.config, "max_position_embeddings", None) or _WINDOW
    return int(min(_WINDOW, positions, tokenizer.model_max_length))


def cut_to_windows(
    tokenizer: Any, text: str, window: int
) -> Iterator[tuple[int, list[int], NDArray[np.bool_]]]:
    """Pieces of about equal length, each between the special tokens that the whole text would have."""
    with quiet():
        encoded = tokenizer(text, return_special_tokens_mask=True, split_special_tokens=True)
    tokens, own = np.array(encoded["input_ids"]), np.array(encoded["special_tokens_mask"]) == 0
    if not own.any():
        return
    room = max(window - np.count_nonzero(~own), 1)
    for place, piece in enumerate(np.array_split(np.flatnonzero(own), -(-own.sum() // room))):
        kept = ~own
        kept[piece] = True
        yield place, tokens[kept].tolist(), own[kept]


def load_embedder(checkpoint: Checkpoint, settings: ModelSettings) -> Embedder:
    """Load an encoder in fp32, whatever the precision of the models that are scored."""
    device, safe = choose_device(settings.device), loading.safe_options(checkpoint, settings)
    if checkpoint.adapter:
        raise _no_encoder(checkpoint.source, "it is a PEFT adapter")
    with quiet():
        tokenizer = loading.load_tokenizer(checkpoint, settings)
        with loading.explained(checkpoint, "model"):
            local: dict[str, Any] = {"local_files_only": True, "trust_remote_code": safe["trust_remote_code"]}
            if AutoConfig.from_pretrained(checkpoint.folder, **local).is_encoder_decoder:
                raise _no_encoder(checkpoint.source, "it is an encoder-decoder model")
            model, report = AutoModel.from_pretrained(
                checkpoint.folder, dtype=torch.float32, output_loading_info=True, **safe
            )
            if random := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
                raise _no_encoder(checkpoint.source, f"it has no weights for {random[0]}")
            model.to(device).eval()
    batch_tokens = settings.batch_tokens or default_batch_tokens(model)
    return Embedder(checkpoint.source, model, tokenizer, batch_tokens)


def _no_encoder(name: str, why: str) -> HarmonyError:
    return HarmonyError(
        f"{name} cannot embed the items: {why}.\n"
        "Set graph.embedding_model to a text encoder, such as sentence-transformers/all-MiniLM-L6-v2."
    )
