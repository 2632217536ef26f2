"""A label's probability for texts, from a text classifier."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.models.base import ModelSettings
from harmony_assets.models.hf import loading
from harmony_assets.models.hf.checkpoints import Checkpoint
from harmony_assets.models.hf.devices import choose_device, is_out_of_memory
from harmony_assets.models.hf.embedding import cut_to_windows, window_of
from harmony_assets.models.hf.messages import quiet

_ROWS = 32  # at once


class LabelReader:
    """A loaded classifier, in fp32, and one of its labels."""

    def __init__(self, checkpoint: Checkpoint, settings: ModelSettings, label: str) -> None:
        self._name = checkpoint.source
        with quiet():
            self._tokenizer = loading.load_tokenizer(checkpoint, settings)
            with loading.explained(checkpoint, "model"):
                self._model = _load(checkpoint, settings).to(choose_device(settings.device)).eval()
        config = self._model.config
        numbers = {str(name).casefold(): number for number, name in config.id2label.items()}
        if label.casefold() not in numbers:
            labels = ", ".join(map(str, config.id2label.values()))
            raise HarmonyError(f'{self._name} has no label "{label}".\nChoose one of {labels}.')
        self._column = numbers[label.casefold()]
        self._independent = config.problem_type == "multi_label_classification" or len(numbers) == 1

    def probabilities(self, texts: Sequence[str]) -> list[list[float]]:
        """For each text, the label's probability in each of the pieces in which it is read, in no order."""
        window, tokenizer = window_of(self._model, self._tokenizer), self._tokenizer
        empty = tokenizer("")["input_ids"] or [tokenizer.eos_token_id]
        by_length: dict[int, list[tuple[int, list[int]]]] = {}  # so that none needs padding
        for at, text in enumerate(texts):
            for tokens in [tokens for _, tokens, _ in cut_to_windows(tokenizer, text, window)] or [empty]:
                by_length.setdefault(len(tokens), []).append((at, tokens))
        rows = _ROWS if self._model.config.pad_token_id is not None else 1  # or a decoder refuses
        found: list[list[float]] = [[] for _ in texts]
        for pieces in by_length.values():
            for start in range(0, len(pieces), rows):
                owners, batch = zip(*pieces[start : start + rows], strict=True)
                for at, probability in zip(owners, self._read(batch), strict=True):
                    found[at].append(probability)
        return found

    def _read(self, batch: Sequence[list[int]]) -> list[float]:
        try:
            with torch.inference_mode(), quiet():
                logits = self._model(input_ids=torch.tensor(batch, device=self._model.device)).logits
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            raise TransientError(
                f"{self._name} ran out of memory.\nFree some, or give --device cpu."
            ) from error
        if not logits.isfinite().all():
            raise HarmonyError(f"{self._name} gave NaN or an infinite score.\nCheck its weights.")
        shares: list[float] = (logits.sigmoid() if self._independent else logits.softmax(dim=1))[
            :, self._column
        ].tolist()
        return shares


def _load(checkpoint: Checkpoint, settings: ModelSettings) -> Any:
    model, report = AutoModelForSequenceClassification.from_pretrained(
        checkpoint.folder,
        dtype=torch.float32,
        output_loading_info=True,
        **loading.safe_options(checkpoint, settings),
    )
    if checkpoint.adapter or report["missing_keys"]:
        why = "it is a PEFT adapter" if checkpoint.adapter else f"it lacks {min(report['missing_keys'])}"
        raise HarmonyError(
            f"{checkpoint.source} is no text classifier: {why}.\nName a model that was trained as one."
        )
    return model
