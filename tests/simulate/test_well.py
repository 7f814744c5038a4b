import numpy as np
import pytest
from scipy.spatial import KDTree

from spotlane import InputError, simulate

SMALL = {"beads": 120, "side": 360, "readout_shape": (300, 320), "dust": 0, "fibres": 0}


def values_at(image, xy):
    column, row = np.rint(xy).astype(int).T
    return image[row, column].astype(float)


def test_the_seed_fixes_the_picture():
    first, again, other = (simulate.bead_field(seed).image for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_truth_describes_the_pictures(mirrored):
    well = simulate.bead_well(mirrored=mirrored, **SMALL)
    assert (values_at(well.series[-1], well.xy) > 90).all()
    shown = well.in_view
    expected = well.levels[well.batch[shown] - 1] * well.present[shown]
    assert np.corrcoef(values_at(well.readout, well.readout_xy[shown]), expected)[0, 1] > 0.98
    linear = np.linalg.lstsq(np.c_[well.xy, np.ones(120)], well.readout_xy)[0][:2]
    assert np.linalg.det(linear) == pytest.approx((-1) ** mirrored * 1.4**2, rel=0.02)


@pytest.mark.parametrize(
    ("options", "share"),
    [({}, (0, 0.1)), ({"clumping": 0.9}, (0.9, 1)), ({"microwells": True}, (0, 0))],
)
def test_beads_touch_only_when_clumped(options, share):
    xy = simulate.scatter_beads(np.random.default_rng(0), 200, (400, 400), 5, **options)
    gaps = KDTree(xy).query(xy, 2)[0][:, 1]
    assert gaps.min() >= 9.5
    assert share[0] <= (gaps < 10.6).mean() <= share[1]


def test_too_many_beads_are_refused():
    with pytest.raises(InputError, match="do not fit"):
        simulate.bead_field(beads=100, shape=(40, 40))
