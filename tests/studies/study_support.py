from spikesight.data.settings import FitSettings
from spikesight.studies.definition import Study
from spikesight.studies.plan import plan
from spikesight.studies.runner import run_study


def run(recording, *fits, splits=("frames",), groups=None, **options):
    """The results of a study with these entries."""
    study = Study(fits=list(fits), **options)
    bases = [FitSettings(decoder="quick").with_terms({"split": split}) for split in splits]
    return run_study("study", study, plan(study, bases, groups or {}, recording.units), recording)[
        0
    ]
