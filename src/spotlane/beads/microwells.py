"""Telling beads from empty microwells, which are as round and often as large.

The first picture of a series holds one batch, whose beads are alike. If what was detected there
falls into a strong and a faint kind, the faint kind is no bead.
"""

from dataclasses import dataclass

import numpy as np

from spotlane.beads.detection import Beads
from spotlane.beads.matching import FEWEST_BEADS

# Two kinds' means lie this many times the sum of their deviations apart. One kind, cut in two,
# gives 1.3 to 1.7.
_DISTINCT = 2.5


@dataclass(frozen=True)
class EmptyWells:
    """A bead has over `share` of the usual bead's contrast, and each picture `beads` or more."""

    share: float
    beads: int

    def removed_from(self, found: Beads) -> Beads:
        contrast = abs(found.signal)
        strongest = np.median(np.sort(contrast)[-self.beads :])
        usual = np.median(contrast[contrast >= self.share * strongest])
        return found.only(contrast >= self.share * usual)


def find_empty_wells(first: Beads) -> EmptyWells | None:
    """How empty wells differ from beads in a series' first picture, if it shows both."""
    contrast = np.sort(abs(first.signal))
    cuts = np.arange(FEWEST_BEADS, len(contrast) - FEWEST_BEADS + 1)
    if not len(cuts):
        return None
    # Otsu's cut: the greatest variance between the two kinds.
    below = np.cumsum(contrast - contrast.mean())[cuts - 1]
    cut = cuts[np.argmax(below**2 / (cuts * (len(contrast) - cuts)))]
    faint, strong = contrast[:cut], contrast[cut:]
    if strong.mean() - faint.mean() <= _DISTINCT * (faint.std() + strong.std()):
        return None
    return EmptyWells(float((1 + faint.mean() / strong.mean()) / 2), len(strong))
