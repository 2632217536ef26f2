"""The one folder that holds everything Harmony keeps."""

import os
from dataclasses import dataclass
from pathlib import Path

from harmony_assets.errors import HarmonyError

_PACKAGE_PARENT = Path(__file__).resolve().parents[2]


class ReadOnlyError(HarmonyError):
    def __init__(self, home: Path) -> None:
        super().__init__(
            f"The workspace {home} is read-only, and this needs to write to it. Nothing was changed.\n"
            "Set HARMONY_HOME to a folder that you can write to, such as a copy of this one."
        )


def is_read_only(home: Path) -> bool:
    """Whether the workspace's store cannot be changed, be it for its permissions or for its file system."""
    places = home, home / "store", home / "store" / "locks", home / "store" / "live.duckdb"
    return any(os.access(place, os.F_OK) and not os.access(place, os.W_OK) for place in places)


@dataclass(frozen=True)
class Workspace:
    """Where the store, the settings, MLflow and Dagster are. Nothing depends on the working directory."""

    home: Path
    dagster_home: Path
    tracking_uri: str | None = None  # a team's own MLflow; None: the workspace's
    mirror: Path | None = None

    @classmethod
    def find(cls, home: str | Path | None = None) -> "Workspace":
        """The workspace at `home`, else HARMONY_HOME, else `.harmony` in a checkout, else `~/.harmony`."""
        chosen = _absolute(home) or _absolute(os.environ.get("HARMONY_HOME"))
        in_checkout = (_PACKAGE_PARENT / "dagster_home" / "dagster.yaml").is_file()
        default = (_PACKAGE_PARENT if in_checkout else Path.home()) / ".harmony"
        home = chosen or default
        beside = _PACKAGE_PARENT if in_checkout and home == default else home
        return cls(
            home=home,
            dagster_home=_absolute(os.environ.get("DAGSTER_HOME")) or beside / "dagster_home",
            tracking_uri=os.environ.get("MLFLOW_TRACKING_URI") or None,
            mirror=_absolute(os.environ.get("HARMONY_DATA")),
        )

    @property
    def config_file(self) -> Path:
        return self.home / "harmony.toml"

    @property
    def mlflow_folder(self) -> Path:
        return self.home / "mlflow"

    @property
    def mlflow_uri(self) -> str:
        return self.tracking_uri or f"sqlite:///{(self.mlflow_folder / 'mlflow.db').as_posix()}"

    @property
    def mlflow_address(self) -> Path:
        """The file that holds the address at which `harmony up` last served MLflow."""
        return self.home / "store" / "mlflow-address"

    @property
    def report(self) -> Path:
        return self.home / "report.html"

    @property
    def tables(self) -> Path:
        """The folder for benchmarks that were given in Python as objects."""
        return self.home / "store" / "tables"

    @property
    def logs(self) -> Path:
        return self.home / "logs"

    @property
    def read_only(self) -> bool:
        return is_read_only(self.home)

    def require_writable(self) -> None:
        if self.read_only:
            raise ReadOnlyError(self.home)

    def create(self) -> None:
        try:
            self.home.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise HarmonyError(
                f"Cannot make the workspace {self.home}: {error.strerror}.\n"
                "Set HARMONY_HOME to a folder that you can write to."
            ) from error

    def environment(self) -> dict[str, str]:
        """The environment in which a child process finds the same workspace from any directory."""
        mirror = {"HARMONY_DATA": str(self.mirror)} if self.mirror else {}
        return {
            **os.environ,
            **mirror,
            "HARMONY_HOME": str(self.home),
            "DAGSTER_HOME": str(self.dagster_home),
        }


def switch_off_telemetry() -> None:
    """Stop the libraries from reporting usage. Call it before importing them: they read these once."""
    for name in ("MLFLOW_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "DAGSTER_DISABLE_TELEMETRY"):
        os.environ.setdefault(name, "true")
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "false")


def _absolute(path: str | Path | None) -> Path | None:
    return Path(path).expanduser().resolve() if path else None
