"""The paper's 13 areas, and published measures of their place in the visual hierarchy."""

REGIONS = {
    "Visual cortex": ("VISp", "VISl", "VISrl", "VISal", "VISpm", "VISam"),
    "Nucleus": ("LGd", "LP", "APN"),
    "Hippocampus": ("CA1", "CA3", "DG", "SUB"),
}
AREAS = tuple(area for areas in REGIONS.values() for area in areas)

# Chen et al. cite Harris et al. without listing the values, and two sets are in use.
HIERARCHY_SCORES = {
    "hierarchy_siegle": {
        "LGd": -0.515,
        "VISp": -0.357,
        "VISl": -0.093,
        "VISrl": -0.059,
        "LP": 0.105,
        "VISal": 0.152,
        "VISpm": 0.327,
        "VISam": 0.441,
    },
    "hierarchy_harris": {
        "LGd": -0.633,
        "VISp": -0.421,
        "VISl": -0.086,
        "VISrl": -0.055,
        "LP": 0.179,
        "VISal": 0.023,
        "VISpm": 0.112,
        "VISam": 0.275,
    },
}
HIERARCHY_SOURCES = {
    "hierarchy_siegle": (
        "Siegle et al. 2021, Nature 592: 86–92; values from Figure3/Figure3.py in "
        "github.com/AllenInstitute/neuropixels_platform_paper"
    ),
    "hierarchy_harris": (
        "Harris et al. 2019, Nature 575: 195–202; values from column 'CC+TC+CT iterated' of "
        "Results/hierarchy_summary_CreConf.xlsx in github.com/AllenInstitute/MouseBrainHierarchy"
    ),
}


def in_order(areas: set[str]) -> list[str]:
    """The paper's areas in the paper's order, then any others alphabetically."""
    return [area for area in AREAS if area in areas] + sorted(areas.difference(AREAS))
