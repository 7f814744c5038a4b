import numpy as np
import pytest

from spotlane import AnalysisError, beads
from spotlane.beads.matching import laplacian_spectra, learn_tolerances
from spotlane.beads.matching.sequences import align
from spotlane.simulate import bead_patterns


def aligned(seen, known):
    """Sequences of (angle, distance), as the paper's tables write them."""
    seen, known = (np.array([d * np.exp(1j * np.radians(a)) for a, d in s]) for s in (seen, known))
    partners = np.empty(len(seen), np.intp)
    align(seen, known, np.zeros((len(seen) + 1, len(known) + 1)), partners)
    return partners.tolist()


def test_the_spectrum_of_a_square():
    # Each corner has the weights 1, 1 and root 2, so the eigenvalues follow from symmetry.
    degree = 2 + np.sqrt(2)
    expected = [1 + (2 - np.sqrt(2)) / degree, *[1 + np.sqrt(2) / degree] * 2]
    spectra = laplacian_spectra([[0, 0], [7, 0], [7, 7], [0, 7]])
    np.testing.assert_allclose(spectra, [expected] * 4)


def test_spectra_ignore_turn_scale_and_mirror():
    xy = bead_patterns(beads=50).reference
    np.testing.assert_allclose(laplacian_spectra(xy @ [[3, 4], [4, -3]]), laplacian_spectra(xy))


def test_tolerances_are_the_deviations_of_true_matches():
    errors = np.array([[1, 2, 3], [-1, -2, -3]]) / 100
    np.testing.assert_allclose(learn_tolerances(1 + errors, np.ones((2, 3))), errors[0])


def test_the_papers_example_loses_its_mismatches():
    first = [(119, 7.47), (166, 7.19), (321, 5.22), (60, 4.98)]
    second = [(127, 7.59), (166, 7.23), (35, 6.13), (60, 5.01)]
    assert aligned(first, second) == [-1, 1, -1, 3]


def test_gaps_are_bridged_and_swapped_neighbours_repaired():
    known = [(0, 1), (90, 1.5), (200, 2), (40, 2.5), (300, 2.52), (150, 3)]
    seen = [(0, 1), (200, 2), (300, 2.5), (40, 2.52), (150, 3)]
    assert aligned(seen, known) == [0, 2, 4, 3, 5]


@pytest.mark.parametrize("seed", range(4))
def test_it_matches_at_the_papers_mismatch(seed):
    patterns = bead_patterns(seed, missing=0.15, extra=0.1)
    match = beads.match(patterns.reference, patterns.query, matcher="ghosh")
    assert min(patterns.score(match.pairs)) >= 0.95


def test_it_refuses_another_well():
    with pytest.raises(AnalysisError):
        beads.match(bead_patterns(0).reference, bead_patterns(1).query, matcher="ghosh")
