from spikesight.studies.plan import Study, plan
from spikesight.studies.runner import run_study


def run(recording, *fits, splits=("frames",), groups=None, weights=None, **options):
    """The results of a study with these entries."""
    study = Study(fits=list(fits), **options)
    bases = [{"decoder": "quick", "window": "0:0", "split": split} for split in splits]
    rows = plan(study, bases, groups or {}, recording.units)
    return run_study("study", study, rows, recording, weights)
