"""For `dagster dev -f definitions.py` in a checkout: the package's definitions, plus resources/."""

import dagster as dg

from harmony_assets.defs.definitions import build_definitions
from resources import EXECUTOR, RESOURCES

defs = dg.Definitions.merge(build_definitions(), dg.Definitions(resources=RESOURCES, executor=EXECUTOR))
