import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotlane import AnalysisError, InputError, beads
from spotlane.beads.matching import Pattern, as_points, match_among, pair_nearest
from spotlane.beads.matching.chance import lattice_share
from spotlane.simulate import bead_patterns, scatter_beads


def assert_matched(patterns, at_least=0.9, **options):
    match = beads.match(patterns.reference, patterns.query, **options)
    assert min(patterns.score(match.pairs)) >= at_least
    return match


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "scene",
    [
        {"missing": 0.75, "extra": 0.5, "beads": 2000},
        {"missing": 0.95, "in_view": 800, "beads": 1000},
        {"extra": 3},
        {"noise": 0.8},
        {"arrangement": "clumps", "missing": 0.5},
        {"arrangement": "square"},
        {"arrangement": "square", "filled": 0.02},
        {"arrangement": "hexagonal", "filled": 0.5, "in_view": 200, "extra": 0.05},
        {"beads": 12, "in_view": 12, "missing": 0, "extra": 0},
    ],
    ids=str,
)
def test_hard_patterns_match(seed, scene):
    assert_matched(bead_patterns(seed, **scene))


@pytest.mark.parametrize(
    "scene",
    [
        {},
        {"beads": 10, "in_view": 10},
        {"arrangement": "clumps"},
        {"arrangement": "square"},
        {"arrangement": "square", "filled": 0.04, "in_view": 500, "extra": 0.02},
        {"arrangement": "hexagonal", "filled": 0.5, "beads": 200},
    ],
    ids=str,
)
def test_unrelated_patterns_are_refused(scene):
    with pytest.raises(AnalysisError, match="no better than chance"):
        beads.match(bead_patterns(0, **scene).reference, bead_patterns(100, **scene).query)


def test_a_repeated_pattern_is_ambiguous():
    motif = bead_patterns(0, beads=60).reference
    with pytest.raises(AnalysisError, match="more than one way"):
        beads.match(np.r_[motif, motif + np.array([400, 0])], motif)


def test_a_full_lattice_is_refused():
    grid = bead_patterns(0, beads=400, arrangement="square", filled=1).reference
    with pytest.raises(AnalysisError, match="regular lattice"):
        beads.match(grid, grid)


def test_the_query_may_be_the_larger_pattern():
    patterns = bead_patterns(1, beads=4000, in_view=40)
    match = beads.match(patterns.query, patterns.reference)
    assert min(patterns.score(match.pairs[:, ::-1])) >= 0.9


def test_distortion_is_fitted_and_inverted():
    patterns = bead_patterns(0, beads=1500, in_view=1200, distortion=0.04)
    match = assert_matched(patterns, 0.98)
    assert match.transform.model != "similarity"
    assert match.residual == pytest.approx(0.5, rel=0.1)  # 0.25 px on two axes of two beads
    back = match.to_query(match.to_reference(patterns.query))
    np.testing.assert_allclose(back, patterns.query, atol=1e-3)
    assert np.isnan(match.to_query([[1e6, 1e6]])).all()


@settings(max_examples=25)
@given(
    angle=st.floats(-179, 179),
    log_scale=st.floats(-8, 8),
    shift=st.floats(-1e4, 1e4),
    mirrored=st.booleans(),
    seed=st.integers(0, 99),
)
def test_any_similarity_is_recovered(angle, log_scale, shift, mirrored, seed):
    reference = bead_patterns(seed, beads=100).reference
    order = np.random.default_rng(seed).permutation(100)[:70]
    moved = as_points(reference[order]) / np.exp(log_scale + 1j * np.radians(angle)) + shift
    query = np.c_[moved.real, -moved.imag if mirrored else moved.imag]
    match = beads.match(reference, query)
    assert match.pairs.tolist() == np.c_[order, np.arange(70)].tolist()
    assert (match.transform.model, match.transform.mirrored) == ("similarity", mirrored)
    assert match.transform.scale == pytest.approx(np.exp(log_scale))
    assert match.transform.rotation == pytest.approx(angle, abs=1e-4)
    np.testing.assert_allclose(match.to_reference(query), reference[order], atol=1e-4)


def test_threads_change_nothing(monkeypatch):
    patterns = bead_patterns(3, beads=5000, missing=0.5)
    outcomes = []
    for threads in "13":
        monkeypatch.setenv("SPOTLANE_THREADS", threads)
        outcomes.append(beads.match(patterns.reference, patterns.query).geometry())
    assert outcomes[0] == outcomes[1]


def test_the_right_one_of_several_references_is_named():
    wells = [bead_patterns(seed) for seed in range(5)]
    found = match_among([Pattern(well.reference) for well in wells], Pattern(wells[3].query))
    assert [index for index, _ in found] == [3]


@pytest.mark.parametrize(("arrangement", "share"), [("random", 0), ("hexagonal", 0.3)])
def test_chance_fits_the_arrangement(arrangement, share):
    well = Pattern(bead_patterns(0, beads=3000, arrangement=arrangement, filled=0.3).reference)
    assert lattice_share(well, well.points, 1.5, 5000) == pytest.approx(share, abs=0.04)


def test_the_loser_of_a_bead_takes_its_second_choice():
    pairs = pair_nearest(Pattern([[0, 0], [3, 0]]), as_points([[1, 0], [0.1, 0], [9, 9]]), 2.5)
    assert pairs.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("query", [[[1, 2, 3]], [["a", "b"]], [[np.nan, 1]] * 9, [1, 2], None])
def test_bad_positions_are_input_errors(query):
    with pytest.raises(InputError):
        beads.match(bead_patterns().reference, query)


@pytest.mark.parametrize("matcher", ["triangles", "ghosh"])
@pytest.mark.parametrize(
    "points",
    [np.empty((0, 2)), np.ones((30, 2)), np.eye(2), np.c_[np.arange(40.0), np.zeros(40)]],
)
def test_degenerate_patterns_are_declined(points, matcher):
    other = bead_patterns(beads=100).reference
    for pair in ((other, points), (points, other), (points, points)):
        with pytest.raises(AnalysisError):
            beads.match(*pair, matcher=matcher)


@pytest.mark.parametrize("matcher", ["triangles", "ghosh"])
def test_beads_listed_twice_do_no_harm(matcher):
    patterns = bead_patterns(2)
    reference = np.r_[patterns.reference, patterns.reference[:100]]
    match = beads.match(reference, np.r_[patterns.query, patterns.query[:15]], matcher=matcher)
    true = patterns.partner >= 0
    expected = patterns.reference[patterns.partner[true]]
    np.testing.assert_allclose(match.to_reference(patterns.query[true]), expected, atol=2)


def test_packed_rafts_match_only_themselves():
    rafts = [
        scatter_beads(np.random.default_rng(seed), 400, (900, 900), 5, clumping=0.95)
        for seed in range(4)
    ]
    assert beads.match(rafts[0], rafts[0][:250, ::-1]).pairs[:, 0].tolist() == list(range(250))
    assert match_among([Pattern(xy) for xy in rafts[1:]], Pattern(rafts[0])) == []
