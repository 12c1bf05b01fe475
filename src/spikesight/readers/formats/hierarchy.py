"""Read a user's own measures of each area's place in the visual hierarchy."""

import pandas as pd

from ...data.anatomy import AREAS
from ...util.errors import InputError
from ...util.files import PathLike
from ..sources import naming
from .columns import AREA
from .tables import read_table
from .values import require_once

MEASURES = {
    "hierarchical_level": ("hierarchy_level", "level"),
    "rf_diameter": ("rf_diameter_deg", "receptive_field_diameter"),
}
ALLEN_NAMES = {
    **{area.lower(): area for area in AREAS},
    "v1": "VISp",
    "lm": "VISl",
    "rl": "VISrl",
    "al": "VISal",
    "pm": "VISpm",
    "am": "VISam",
    "lgn": "LGd",
}


def read_hierarchy(path: PathLike) -> pd.DataFrame:
    """Indexed by `area`, with whichever of `MEASURES` the table has; NaN where a cell is empty."""
    with naming(path):
        columns = {"area": AREA, **MEASURES}
        table = read_table(path, columns, required=["area"], numbers=MEASURES, others=False)
        if len(table.columns) == 1:
            raise InputError(f"The table has no measure. Add a column {' or '.join(MEASURES)}.")
        areas = table.pop("area").astype(str).map(lambda name: ALLEN_NAMES.get(name.lower(), name))
        require_once(areas)
        return table.set_axis(pd.Index(areas, name="area"))
