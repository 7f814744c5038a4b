import numpy as np
import pytest

from spotlane import InputError
from spotlane.simulate import four_colour_scan


def test_the_seed_decides_the_run():
    first, again, other = (four_colour_scan(wells=4, scans=400, seed=n) for n in (1, 1, 2))
    np.testing.assert_array_equal(first.image, again.image)
    np.testing.assert_array_equal(first.peaks(), again.peaks())
    assert not first.bands.equals(other.bands)


def test_bands_lie_on_their_tracks_with_the_light_that_the_truth_gives():
    scan = four_colour_scan(wells=5, empty_wells=[1, 3], swing=0.3, spacing=12, crosstalk=np.eye(4))
    assert scan.wells == (1, 3, 4)
    assert (scan.followed_by(scan.tracks) == np.eye(3)).all()
    for x, y, volume in scan.bands.filter(ladder=True, lane=1).select("x", "y", "volume").rows():
        patch = scan.image[3, round(y) - 14 : round(y) + 15, round(x) - 7 : round(x) + 8]
        assert (patch - patch[[0, -1]].mean()).sum() == pytest.approx(volume, rel=0.15)


def test_a_scan_without_lanes_is_refused():
    with pytest.raises(InputError):
        four_colour_scan(wells=1, empty_wells=[1])
