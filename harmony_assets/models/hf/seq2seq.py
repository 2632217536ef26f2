"""The pass of an encoder-decoder model: what its encoder reads, and what its decoder is made to say."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import Batch, Generation, ItemOutput, Prompt
from harmony_assets.models.hf.decoding import Response, Stopping, add_tokens
from harmony_assets.models.hf.devices import input_device
from harmony_assets.models.hf.encoding import Path, Tokeniser, unknown_token
from harmony_assets.models.hf.forward import Totals, cache_keyword, install_head
from harmony_assets.models.hf.packing import FEWEST_TOKENS, Placed, filled

Source = tuple[int, ...]  # the encoder's tokens
_MAX_ITEMS = 64
_CHUNKS = 4  # forward passes of the encoder to a batch, roughly
_MAX_POSITIONS = 2048  # whose logits exist at once


@dataclass(frozen=True)
class Seq2SeqItem:
    """A prompt as pairs of a source and a path. With PMI, each option recurs under an empty context."""

    item_id: str
    paths: tuple[tuple[Source, Path], ...]
    token_counts: tuple[int, ...]
    options: int
    truncated: bool
    generation: Generation | None = None
    context: Source = ()  # to write on from


class Seq2SeqEncoder:
    """Tokenises context and choice apart, as lm-eval does. Only the context gets special tokens."""

    def __init__(self, tokenizer: Any, max_length: int, start: int) -> None:
        self._tokenizer, self._tokeniser = tokenizer, Tokeniser(tokenizer)
        self._max_length, self._start = max_length, start

    def encode(self, prompt: Prompt) -> Seq2SeqItem:
        reading = self._reading(own_text(prompt))
        if generation := prompt.generation:
            if generation.whole_turn:
                generation = replace(
                    generation, max_new_tokens=min(generation.max_new_tokens, self._max_length)
                )
            if generation.max_new_tokens > self._max_length:
                raise HarmonyError(
                    f"{generation.max_new_tokens} new tokens are more than the model's {self._max_length}.\n"
                    "Give a lower --max-new-tokens."
                )
            whole = self._source(prompt.options[0].context)
            context = self._cut(whole)
            return Seq2SeqItem(prompt.item_id, (reading,), (), 0, context != whole, generation, context)
        sources = {
            text: self._source(text.rstrip()) for text in {option.context for option in prompt.options}
        }
        pairs = [
            (
                sources[option.context],
                self._target(option.context[len(option.context.rstrip()) :] + option.continuation),
            )
            for option in prompt.options
        ]
        if prompt.unconditional:
            pairs += [(self._source(""), self._target(option.continuation)) for option in prompt.options]
        twins: dict[tuple[Source, tuple[int, ...]], list[int]] = {}
        for index, pair in enumerate(pairs):
            twins.setdefault(pair, []).append(index)
        paths = [
            (self._cut(source), path)
            for (source, target), options in twins.items()
            for path in self._scored(target, tuple(options))
        ]
        counts = tuple(len(target) for _, target in pairs)
        truncated = any(len(tokens) > self._max_length for pair in pairs for tokens in pair)
        return Seq2SeqItem(prompt.item_id, (reading, *paths), counts, len(prompt.options), truncated)

    def _source(self, text: str) -> Source:
        bos, eos = self._tokenizer.bos_token_id, self._tokenizer.eos_token_id
        if not text:
            return (eos if bos is None else bos,)
        written = bos is not None and text.startswith(self._tokenizer.bos_token)  # by a chat template
        return tuple(self._tokenizer.encode(text, add_special_tokens=not written, verbose=False))

    def _cut(self, source: Source) -> Source:
        keep = int(source[0] == self._tokenizer.bos_token_id)
        return source[:keep] + source[keep + max(len(source) - self._max_length, 0) :]

    def _target(self, text: str) -> tuple[int, ...]:
        return self._tokeniser.ids(text) or (self._tokenizer.eos_token_id,)

    def _scored(self, target: tuple[int, ...], options: tuple[int, ...]) -> list[Path]:
        """The paths that score a choice: several, if it is longer than the decoder."""
        pieces = (target[at : at + self._max_length] for at in range(0, len(target), self._max_length))
        return [Path((self._start, *piece[:-1]), options, tuple(enumerate(piece)), ()) for piece in pieces]

    def _reading(self, text: str) -> tuple[Source, Path]:
        """The path over the item's own text, which gives its distribution.

        The encoder is given nothing, or the decoder would only copy from it.
        """
        tokens = (self._start, *self._target(text)[1 - self._max_length :])
        return self._source(""), Path(tokens, (), (), tuple((at, 1.0) for at in range(1, len(tokens))))


def own_text(prompt: Prompt) -> str:
    """The passage, question and choices, each once. Choices scored apart are put in sorted order."""
    options = sorted(prompt.options, key=lambda option: (option.context, option.continuation))
    pieces = [
        (option.context + option.continuation)[start:stop] for option in options for start, stop in option.own
    ]
    return " ".join(dict.fromkeys(pieces or (option.continuation or option.context for option in options)))


class Seq2SeqPass:
    """Scores and writes with the model's ordinary padded batches, so it has no path to fall back from."""

    fallback_reason: str | None = None

    def __init__(self, name: str, model: Any, tokenizer: Any, max_length: int, batch_tokens: int) -> None:
        start = getattr(model.config, "decoder_start_token_id", None)
        start = model.generation_config.decoder_start_token_id if start is None else start
        if start is None or tokenizer.eos_token_id is None:
            raise HarmonyError(
                f"{name} does not say which tokens start and end its decoder's text. "
                "Set decoder_start_token_id in config.json, and the tokenizer's eos_token."
            )
        self._name, self._model, self._start = name, model, start
        self._batch_tokens = batch_tokens
        self._encoder = Seq2SeqEncoder(tokenizer, max_length, start)
        self._stopping = Stopping(model, tokenizer)
        self._embeddings: int = model.get_input_embeddings().weight.shape[0]
        install_head(model)

    def batches(self, items: Iterable[Seq2SeqItem], *, distributions: bool) -> Iterator[list[Seq2SeqItem]]:
        if not distributions:
            items = (replace(item, paths=item.paths[1:]) for item in items)  # the first is its reading
        most = _CHUNKS * self._batch_tokens
        return filled(items, lambda item: sum(map(len, _sources([item]))), most, _MAX_ITEMS)

    def shrink(self) -> bool:
        self._batch_tokens, before = max(self._batch_tokens // 2, 1), self._batch_tokens
        return before > FEWEST_TOKENS

    def compute(self, items: list[Seq2SeqItem]) -> Batch:
        states = self._read(_sources(items))
        totals = self._score(items, states)
        responses = {
            index: self._stopping.response(item.item_id, item.generation)
            for index, item in enumerate(items)
            if item.generation
        }
        if responses:
            self._write(list(responses.values()), [states[items[index].context] for index in responses])
        outputs = (
            ItemOutput(
                log_likelihoods=tuple(scores[: item.options].tolist()),
                token_counts=item.token_counts[: item.options],
                truncated=item.truncated,
                unconditional=tuple(scores[item.options :].tolist()),
                response=responses[index].text if index in responses else None,
                cut_off=index in responses and responses[index].cut_off,
                greedy=tuple(totals.greedy[index][: item.options]),
            )
            for index, (item, scores) in enumerate(zip(items, totals.log_likelihoods, strict=True))
        )
        tokens = (
            totals.tokens
            + sum(map(len, states))
            + sum(len(response.tokens) for response in responses.values())
        )
        return Batch(tuple(outputs), totals.distributions(), tokens)

    def encode(self, prompt: Prompt) -> Seq2SeqItem:
        item = self._encoder.encode(prompt)
        said = (token for _, path in item.paths for token in (*path.tokens, *dict(path.targets).values()))
        if (highest := max(*said, *map(max, _sources([item])))) >= self._embeddings:
            raise unknown_token(self._name, item.item_id, highest, self._embeddings)
        return item

    def _read(self, sources: list[Source]) -> dict[Source, Tensor]:
        """The encoder's output for each source: (tokens, hidden)."""
        states = {}
        for chunk in _chunks([len(source) for source in sources], self._batch_tokens):
            tokens, mask = _padded([self._tensor(sources[index]) for index in chunk])
            output = self._model.get_encoder()(input_ids=tokens, attention_mask=mask).last_hidden_state
            for index, lines in zip(chunk, output, strict=True):
                states[sources[index]] = lines[: len(sources[index])]
        return states

    def _score(self, items: list[Seq2SeqItem], states: dict[Source, Tensor]) -> Totals:
        totals = Totals(items)
        paths = [(index, source, path) for index, item in enumerate(items) for source, path in item.paths]
        for chunk in _chunks(
            [len(path.tokens) for *_, path in paths], min(self._batch_tokens, _MAX_POSITIONS)
        ):
            chosen = [paths[at] for at in chunk]
            tokens, _ = _padded([self._tensor(path.tokens) for *_, path in chosen])
            read, mask = _padded([states[source] for _, source, _ in chosen])
            logits = self._decode(read, mask, tokens, use_cache=False).logits
            for (index, _, path), lines in zip(chosen, logits, strict=True):
                placed = Placed(index, path, list(range(len(path.tokens))))
                totals.add([placed], lines.__getitem__, lambda part: [part.float()])
                totals.tokens += len(path.tokens)
        return totals

    def _write(self, responses: list[Response], states: list[Tensor]) -> None:
        keyword, cache = cache_keyword(self._model), None
        read, mask = _padded(states)
        last = [self._start] * len(responses)
        while responses:
            output = self._decode(read, mask, self._tensor(last)[:, None], use_cache=True, **{keyword: cache})
            cache = getattr(output, keyword)
            add_tokens(responses, output.logits[:, -1])
            live = [index for index, response in enumerate(responses) if not response.done]
            if 0 < len(live) < len(responses):
                cache.batch_select_indices(self._tensor(live))
                read, mask = read[live], mask[live]
            responses = [responses[index] for index in live]
            last = [response.tokens[-1] for response in responses]

    def _decode(self, read: Tensor, mask: Tensor, tokens: Tensor, **caching: Any) -> Any:
        encoded: Any = read
        return self._model(
            encoder_outputs=BaseModelOutput(encoded), attention_mask=mask, decoder_input_ids=tokens, **caching
        )

    def _tensor(self, tokens: Sequence[int]) -> Tensor:
        return torch.tensor(tokens, device=input_device(self._model))


def _sources(items: list[Seq2SeqItem]) -> list[Source]:
    every = (source for item in items for source in (item.context, *(source for source, _ in item.paths)))
    return list(dict.fromkeys(filter(None, every)))


def _chunks(lengths: list[int], tokens: int) -> Iterator[list[int]]:
    """Indices of sequences of like length, to be padded and run together."""
    chunk: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        longest = lengths[chunk[0]] if chunk else 0
        if chunk and ((len(chunk) + 1) * longest > tokens or 2 * lengths[index] < longest):
            yield chunk
            chunk = []
        chunk.append(index)
    if chunk:
        yield chunk


def _padded(sequences: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The sequences padded on the right, and a mask of what is real."""
    masks = [sequence.new_ones(len(sequence), dtype=torch.long) for sequence in sequences]
    pad = torch.nn.utils.rnn.pad_sequence
    return pad(sequences, batch_first=True), pad(masks, batch_first=True)
