"""Matching, encoding and decoding of bead arrays, with Ghosh's matcher beside the default."""

import time
from functools import partial

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from benchmarks.harness import Bench, blur_seconds
from spotlane import AnalysisError, beads, simulate
from spotlane.beads.matching import as_points
from spotlane.io.images import read_image
from spotlane.simulate.patterns import SPACING

MATCHERS = ("triangles", "ghosh")
TRIALS = 20
# A match is right if its sensitivity and its precision both reach this.
RIGHT = 0.9


def run(bench: Bench) -> None:
    against_mismatch(bench)
    against_size(bench)
    false_matches(bench)
    from_series_to_signals(bench)
    many_analytes(bench)
    two_colour_fields(bench)
    against_matchpoint(bench)


def attempt(reference, query, matcher):
    try:
        return beads.match(reference, query, matcher=matcher)
    except AnalysisError:
        return None


def is_right(patterns, match):
    return match is not None and min(patterns.score(match.pairs)) >= RIGHT


def against_mismatch(bench):
    """The paper's figure 8, carried on to where the default fails too."""
    scenes = [{"missing": m, "extra": 0.25} for m in (0.1, 0.3, 0.5, 0.7, 0.8, 0.9)]
    scenes += [{"missing": 0.25, "extra": extra} for extra in (1, 3)]
    scenes += [{"missing": 0.25, "extra": 0.25, "arrangement": a} for a in ("square", "hexagonal")]
    rows = []
    for scene in scenes:
        cases = [simulate.bead_patterns(bench.seed + k, **scene) for k in range(TRIALS)]
        row = {"arrangement": "random"} | scene
        for matcher in MATCHERS:
            found = [(case, attempt(case.reference, case.query, matcher)) for case in cases]
            precision = [case.score(match.pairs)[1] for case, match in found if match]
            row[f"{matcher}: matched"] = np.mean([is_right(*one) for one in found])
            row[f"{matcher}: precision"] = np.mean(precision) if precision else None
        rows.append(row)
    bench.table(f"Matching a view of 80 beads in 500, {TRIALS} simulated wells a row", rows)


def against_size(bench):
    """The paper's figure 9."""
    for count in (500, 5000, 50_000):
        case = simulate.bead_patterns(bench.seed, beads=count, missing=0.15, extra=0.1)
        for matcher in MATCHERS:
            search = partial(attempt, case.reference, case.query, matcher)
            bench.time(f"match, {matcher}", f"{count:,} beads", search, partial(is_right, case))
    other = simulate.bead_patterns(bench.seed + 1, beads=5000).reference
    refuse = partial(attempt, other, case.query, "triangles")
    bench.time("refuse another well", "5,000 beads", refuse, lambda match: match is None)


def false_matches(bench):
    rows = []
    for arrangement in ("random", "clumps", "square", "hexagonal"):
        wells = [
            simulate.bead_patterns(bench.seed + k, arrangement=arrangement)
            for k in range(TRIALS + 1)
        ]
        row = {"arrangement": arrangement}
        for matcher in MATCHERS:
            found = (
                attempt(wells[k].reference, wells[k + 1].query, matcher) for k in range(TRIALS)
            )
            row[matcher] = sum(match is not None for match in found)
        rows.append(row)
    bench.table(f"Matches claimed on {TRIALS} simulated views of another well", rows)


def share_named(table, xy, batch):
    """The share of true beads whose row, within two pixels, has the right batch."""
    distance, row = KDTree(table.select("x", "y").to_numpy()).query(xy)
    return np.mean((distance < 2) & (table["batch"].to_numpy()[row] == batch))


def level_error(result, levels):
    """The mean error of the present analytes, after the one gain that a standard curve removes."""
    gain = result.analytes["signal"].to_numpy()[levels > 0] / levels[levels > 0]
    return np.nanmean(abs(gain / np.nanmedian(gain) - 1))


def from_series_to_signals(bench):
    scenes = {
        "plain": {},
        "mirrored, 4% distortion": {"mirrored": True, "distortion": 0.04},
        "microwells": {"microwells": True},
        "bright-field series": {"look": "ring", "background": 200},
        "10% salt, 50% ramp": {"salt": 0.1, "ramp": 0.5},
        "half washed off": {"washed_off": 0.5},
    }
    rows = []
    for name, scene in scenes.items():
        well = simulate.bead_well(bench.seed, beads=1200, batches=6, **scene)
        bead_map = beads.encode(well.series)
        result, seen = beads.decode(well.readout, bead_map), well.in_view
        rows.append(
            {
                "well": name,
                "right batch": share_named(bead_map.beads, well.xy, well.batch),
                "right analyte": share_named(result.beads, well.readout_xy[seen], well.batch[seen]),
                "error of signals": level_error(result, well.levels),
            }
        )
    bench.table("Encoding and decoding simulated wells of 1,200 beads in 6 batches", rows)

    well = simulate.bead_well(bench.seed, beads=3000, batches=6, side=1800)
    bench.time(
        "beads encode",
        "6 x 3.2 Mpx, 3,000 beads",
        partial(beads.encode, well.series),
        lambda bead_map: share_named(bead_map.beads, well.xy, well.batch) > 0.98,
        blur_seconds(np.array(well.series)),
    )


def many_analytes(bench):
    """The map is the simulator's truth, since drawing 1,200 pictures would take minutes."""
    rng, count, batches, shape = np.random.default_rng(bench.seed), 24_000, 1200, (3000, 3000)
    xy, batch = simulate.scatter_beads(rng, count, shape, 4.5), np.arange(count) % batches + 1
    levels = np.geomspace(200, 20_000, batches) * (rng.random(batches) < 0.5)
    camera = simulate.Microscope(background=400, vignette=0, dust=10, halo=0.005, bits=16)
    signal = levels[batch - 1] * rng.lognormal(0, 0.07, count) * (rng.random(count) > 0.1)
    image = camera.photograph(rng, shape, xy, np.full(count, 4.5), signal)
    table = pl.DataFrame({"x": xy[:, 1], "y": xy[:, 0], "batch": batch}).with_columns(
        radius=4.5, analyte=pl.col("batch").cast(pl.String), flag=pl.lit("ok")
    )
    bench.time(
        "beads decode",
        "9 Mpx, 24,000 beads, 1,200 analytes",
        lambda: beads.decode(image, beads.BeadMap(table)),
        lambda result: level_error(result, levels) < 0.03,
        blur_seconds(image),
    )


def two_colour_fields(bench):
    """One real field of beads, seen through two colour channels side by side."""
    rows = []
    for case in bench.cases("dual_view"):
        halves = np.hsplit(read_image(bench.data / case["image"]).pixels[0], 2)
        left, right = (beads.detect(half).select("x", "y").to_numpy() for half in halves)
        published = np.c_[right, np.ones(len(right))] @ case["right_to_left"]
        for matcher in MATCHERS:
            row = {"image": case["image"], "matcher": matcher}
            if match := attempt(left, right, matcher):
                apart = np.median(np.hypot(*(match.to_reference(right) - published).T))
                row |= {"pairs": len(match.pairs), "px from the authors' mapping": apart}
            rows.append(row)
    if rows:
        bench.table("Matching real two-colour fields", rows)


def as_matchpoint_needs(case):
    """The query unmirrored and at the reference's scale; its rotation stays unknown."""
    true = case.partner >= 0
    known, seen = as_points(case.reference[case.partner[true]]), as_points(case.query)
    fits = [np.polyfit(points[true], known, 1, full=True) for points in (seen, seen.conj())]
    mirrored = int(fits[1][1][0] < fits[0][1][0])
    return case.query * [1, -1 if mirrored else 1] * abs(fits[mirrored][0][0])


def against_matchpoint(bench):
    if not bench.peers:
        return
    scenes = {"500 beads": {}, "5,000 beads": {"beads": 5000}, "70% missing": {"missing": 0.7}}
    scenes["microwells"] = {"arrangement": "square"}
    rows, trials = [], 3
    for name, scene in scenes.items():
        cases = [simulate.bead_patterns(bench.seed + k, **scene) for k in range(trials)]
        arrays = {"trials": trials, "spacing": SPACING}
        for k, case in enumerate(cases):
            arrays |= {f"reference_{k}": case.reference, f"query_{k}": as_matchpoint_needs(case)}
        theirs = bench.peer("matchpoint", ["matchpoint==1.1"], arrays)
        outcomes = []
        for k, case in enumerate(cases):
            start = time.perf_counter()
            match = attempt(case.reference, case.query, "triangles")
            seconds = time.perf_counter() - start
            miss = np.hypot(*(theirs[f"placed_{k}"] - case.reference[case.partner]).T)
            placed = np.median(miss[case.partner >= 0]) < SPACING / 4
            outcomes.append([is_right(case, match), seconds, placed, theirs[f"seconds_{k}"]])
        titles = ("matched", "seconds", "matchpoint: matched", "matchpoint: seconds")
        rows.append({"wells": name} | dict(zip(titles, np.mean(outcomes, axis=0), strict=True)))
    bench.table("Simulated wells; matchpoint is told the scale and the mirror sense", rows)
