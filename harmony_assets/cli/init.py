"""`harmony init`"""

from importlib.resources import files

from harmony_assets.cli.output import line
from harmony_assets.errors import HarmonyError
from harmony_assets.settings.workspace import Workspace


def init() -> None:
    """Write a commented harmony.toml into the workspace."""
    workspace = Workspace.find()
    workspace.create()
    try:
        with workspace.config_file.open("xb") as file:
            file.write(files("harmony_assets.settings").joinpath("template.toml").read_bytes())
    except FileExistsError:
        raise HarmonyError(
            f"{workspace.config_file} exists, and was left as it is.\nEdit it, or move it away."
        ) from None
    line(f"Wrote {workspace.config_file}")
    line("Say there what to watch, check it with `harmony watch --dry-run`, and start with `harmony up`.")
