"""Another version of the package, to time beside this one."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def tree_of(against: str, scratch: Path) -> Path:
    """The checkout of that name, or else that commit's package, compiled as an installed one is."""
    if (Path(against) / "harmony_assets").is_dir():
        return Path(against).resolve()
    archive = subprocess.check_output(["git", "archive", against, "harmony_assets"], cwd=ROOT)
    (tree := scratch / "tree").mkdir()
    subprocess.run(["tar", "-x"], input=archive, cwd=tree, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", tree], check=True)
    return tree
