"""One sample's work, which is the same on a local worker and on a cluster."""

from pathlib import Path

from spotlane.errors import SpotlaneError
from spotlane.runs.execution import is_current, start_run
from spotlane.runs.job import Job

Task = tuple[Job, Path]
KILLED = (
    "The worker died on this sample, most likely for lack of memory. "
    "Try it alone, or with fewer workers."
)


def process(job: Job, folder: Path) -> str | None:
    """Bring a sample's folder up to date. Returns why that failed, or None.

    Where the analysis only declined, the folder is up to date and its record holds the reason.
    """
    try:
        if not is_current(job, folder):
            start_run(job, folder).save()
    except SpotlaneError as error:
        return str(error)
    except Exception as error:  # a fault of spotlane's on one sample must not cost the others
        return f"This is a fault in spotlane ({error!r:.200}). Please report it."
    return None
