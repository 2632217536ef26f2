"""Running the user's command that turns another layout (FSDP, DeepSpeed) into a loadable folder."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.ids import content_id
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.watch.candidates import Candidate

# Converters usually write only weights. These are taken from the checkpoint where they are missing.
_BESIDE_WEIGHTS = (
    "config.json",
    "tokenizer*",
    "vocab.*",
    "merges.txt",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "trainer_state.json",
)


@contextmanager
def converted(session: Session, candidate: Candidate) -> Iterator[Path | None]:
    """A temporary copy in Hugging Face's layout, or None where no command is set."""
    if not candidate.convert:
        yield None
        return
    output = session.store.arrays.folder / "converted" / content_id(candidate.source)
    shutil.rmtree(output, ignore_errors=True)  # what a killed run left
    try:
        output.mkdir(parents=True)
        session.report(Progress("converting"))
        _run(session, candidate, output)
        for path in (path for pattern in _BESIDE_WEIGHTS for path in Path(candidate.source).glob(pattern)):
            if path.is_file() and not (output / path.name).exists():
                shutil.copy(path, output)
        yield output
    finally:
        shutil.rmtree(output, ignore_errors=True)


def _run(session: Session, candidate: Candidate, output: Path) -> None:
    values = {"checkpoint": candidate.source, "output": str(output), "step": str(candidate.step)}
    command = [
        re.sub(r"\{(checkpoint|output|step)\}", lambda match: values[match[1]], word)
        for word in candidate.convert
    ]
    try:
        ran = subprocess.run(
            command,
            cwd=session.workspace.home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise HarmonyError(f"The convert command cannot be run: {error}.\nFix it in harmony.toml.") from error
    if ran.returncode:
        last = ((ran.stderr or ran.stdout).strip().splitlines() or ["no output"])[-1]
        raise TransientError(f"The convert command ended with code {ran.returncode}: {last[:300]}")
