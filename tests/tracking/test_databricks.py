"""MLflow's own clients of Databricks and Unity Catalog, against a stand-in on loopback.

The stand-in's rules come from MLflow's source, Databricks' manual and public bug reports.
"""

import json
import re
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
from mlflow.store.artifact.unity_catalog_models_artifact_repo import UnityCatalogModelsArtifactRepository

from harmony_assets import results
from harmony_assets.comparison_records import Review
from harmony_assets.errors import HarmonyError
from harmony_assets.pipeline.mlflow_models import attachable
from harmony_assets.pipeline.models import add_model, get_model
from harmony_assets.pipeline.session import Session
from harmony_assets.tracking import registry
from harmony_assets.tracking.databricks import tag_key
from harmony_assets.tracking.registry import list_versions, resolve_alias
from harmony_assets.tracking.runs import Tracker
from tests.servers import stand_in

NAME = "main.ml.tuned"
MISSING = 404, {"error_code": "RESOURCE_DOES_NOT_EXIST", "message": "Not found."}


def invalid(message):
    return 400, {"error_code": "INVALID_PARAMETER_VALUE", "message": message}


class Catalog:
    """One model with three versions, listed two to a page and the newest first."""

    def __init__(self):
        self.tags = {number: {"step": f"{number}00"} for number in "321"}
        self.asked, self.experiments = [], []

    def __call__(self, method, path, headers, body):
        address = urlsplit(path)
        self.asked.append(endpoint := re.sub(r"/api/2.\d/(mlflow/)?(unity-catalog/)?", "", address.path))
        status, reply = self.answer(
            endpoint, SimpleNamespace(**dict(parse_qsl(address.query)), **json.loads(body or "{}"))
        )
        return status, json.dumps(reply).encode()

    def version(self, number):
        tags = [{"key": key, "value": value} for key, value in self.tags[number].items()]
        source = "dbfs:/databricks/mlflow-tracking/1/private/artifacts/model"
        facts = {"name": NAME, "version": number, "creation_timestamp": int(number), "status": "READY"}
        return facts | {"source": source, "tags": tags}

    def answer(self, endpoint, given):
        match endpoint:
            case "registered-models/search":
                return 200, {"registered_models": [{"name": NAME}]}
            case "model-versions/search" if not re.fullmatch(r"name ?= ?'[^']+'", given.filter):
                return invalid("Unsupported filter query.")
            case "model-versions/search" if NAME in given.filter.lower():
                numbers, token = ("1", "") if hasattr(given, "page_token") else ("32", "more")
                return 200, {"model_versions": [*map(self.version, numbers)], "next_page_token": token}
            case "model-versions/get":
                return 200, {"model_version": self.version(given.version)}
            case "registered-models/alias" if given.alias == "champion":
                return 200, {"model_version": self.version("2")}
            case "model-versions/set-tag":
                if re.search(r"[.,\-=/:]", given.key) or len(given.value) > 256:
                    return invalid("Tag name contains one or more of the reserved characters.")
                if len(self.tags[given.version]) >= 50:
                    return invalid("Too many tags.")
                self.tags[given.version][given.key] = given.value
                return 200, {}
            case "models/main.ml.tuned/versions":  # the open-source server
                return 200, {"model_versions": [self.open_version()]}
            case "models/main.ml.tuned/versions/1":
                return 200, self.open_version()
            case "models/main.ml.tuned":
                return 200, {"name": "tuned", "catalog_name": "main", "schema_name": "ml"}
            case "preview/scim/v2/Me":
                return 200, {"userName": "bob@example.com"}
            case "experiments/search":
                return 200, {}
            case "experiments/get-by-name" if not given.experiment_name.startswith("/"):
                return invalid("An experiment name must be an absolute path.")
            case "experiments/create":
                self.experiments.append(given.name)
                return 200, {"experiment_id": "1"}
        return MISSING

    def open_version(self):
        name = {"catalog_name": "main", "schema_name": "ml", "model_name": "tuned"}
        return name | {"version": 1, "created_at": 1, "status": "READY", "source": "s3://bucket/model"}


@pytest.fixture
def catalog(home, tmp_path, monkeypatch):
    """The registry is Unity Catalog, and runs go to a SQLite store."""
    catalog = Catalog()
    monkeypatch.setattr(registry, "_settled_steps", {})
    with stand_in(catalog) as catalog.address:
        for name, value in {
            "MLFLOW_TRACKING_URI": f"sqlite:///{home}/mlflow/mlflow.db",
            "MLFLOW_REGISTRY_URI": "databricks-uc",
            "MLFLOW_ENABLE_DB_SDK": "false",  # the SDK would look for credentials elsewhere
            "MLFLOW_ENABLE_UC_NATIVE_MODEL_REGISTRY": "false",
            "DATABRICKS_HOST": catalog.address,
            "DATABRICKS_TOKEN": "made-up",
            "DATABRICKS_CONFIG_FILE": str(tmp_path / "none"),
        }.items():
            monkeypatch.setenv(name, value)
        yield catalog


def listed(names):
    return [(one.name, one.number, one.step) for one in list_versions(Session().workspace, names)]


@pytest.mark.parametrize("address", ["databricks-uc", "databricks"])
def test_every_version_is_listed_with_its_step(catalog, monkeypatch, address):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", address)
    expected = [(NAME, 1, 100), (NAME, 2, 200), (NAME, 3, 300)]
    assert listed([NAME, "main.ml.missing"]) == listed(None) == expected
    assert catalog.asked.count("model-versions/get") == (3 if address == "databricks-uc" else 0)
    assert resolve_alias(Session().workspace, NAME, "latest") == 3


def test_a_name_in_the_catalog_has_three_levels_and_any_case(catalog):
    assert listed([NAME.upper()])[0] == (NAME.upper(), 1, 100)
    with pytest.raises(HarmonyError, match=r"Write CATALOG\.SCHEMA\.MODEL"):
        listed(["tuned"])


def test_a_version_is_read_from_the_catalogs_copy_and_tagged_with_keys_that_it_takes(
    catalog, tiny, monkeypatch
):
    files = LocalArtifactRepository(str(tiny))  # in place of the cloud's storage
    monkeypatch.setattr(UnityCatalogModelsArtifactRepository, "_get_artifact_repo", lambda *_, **__: files)
    session = Session()
    assert resolve_alias(session.workspace, NAME, "other") is None
    model = get_model(session, add_model(session, f"models:/{NAME}@champion"))
    assert (model.checkpoint_id, model.step) == (results()[0].checkpoint, 200)
    tracker, (result,) = Tracker(session.workspace, "on-the-catalog"), results()
    monkeypatch.setattr(Review, "summary", "A long summary. " * 40)
    tracker.log(model, result, review=Review(model.name, "quiz", "run", result, {}))
    tags = catalog.tags["2"]
    assert (tags["regression__quiz"], tags["verdict__quiz"]) == ("not compared", result.verdict)
    assert (len(tags), tracker.refused) == (6, [])

    tags |= {f"other_{at}": "" for at in range(44)}
    tracker.log(model, replace(result, benchmark="quiz.n10"))
    assert tracker.refused == [f"the tags of models:/{NAME}/2 (INVALID_PARAMETER_VALUE: Too many tags.)"]


def test_different_benchmarks_keep_different_tag_keys():
    slugs = ["quiz_n10", "quiz.n10", "quiz-n10", "summary_quiz", "quiz"]
    keys = {tag_key(f"{name}/{slug}") for name in ("regression", "regression_summary") for slug in slugs}
    assert len(keys) == 10


def test_the_open_source_catalog_is_listed_and_said_to_take_no_tags_or_aliases(catalog, monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", f"uc:{catalog.address}")
    session = Session()
    assert listed([NAME]) == [(NAME, 1, None)]
    tracker = Tracker(session.workspace, "on-the-catalog")
    tracker.log(attachable(session, f"models:/{NAME}/latest"), results()[0])
    assert tracker.refused == [f"the tags of models:/{NAME}/1 (Method not implemented)"]
    with pytest.raises(HarmonyError, match="has no aliases"):
        attachable(session, f"models:/{NAME}@champion")


def test_an_experiment_on_databricks_is_a_path(catalog, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks")
    monkeypatch.delenv("MLFLOW_REGISTRY_URI")
    for name in ("harmony", "/Shared/scores"):
        Tracker(Session().workspace, name)
    assert catalog.experiments == ["/Users/bob@example.com/harmony", "/Shared/scores"]
    assert len(listed([NAME])) == 3
