"""Lane tracking on simulated four-colour runs, and what each of the paper's additions buys."""

import time
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from benchmarks.harness import Bench, blur_seconds
from spotlane import AnalysisError, gel, simulate
from spotlane.gel.flags import DOUBTFUL_BELOW
from spotlane.gel.lanes import lane_tracks
from spotlane.gel.scan import find_scan_lanes, prepare_scan
from spotlane.gel.tracking.tracker import SCHEDULES
from spotlane.io.images import read_image

RUNS = {
    "sequencing, 96 wells": {"kind": "sequencing", "wells": 96, "spacing": 5},
    "fragment, 96 wells": {"wells": 96, "spacing": 5},
    "fragment, strong swing, 30% empty": {"wells": 64, "swing": 4, "empty_wells": 0.3},
    "fragment, 6 bubbles": {"wells": 48, "bubbles": 6},
    "no standard": {"kind": "sparse", "wells": 48},
    "no standard, 4 bubbles": {"kind": "sparse", "wells": 48, "bubbles": 4, "swing": 3},
}
ADDITIONS = ("tension", "selection", "reshaping", "greedy")


def run(bench: Bench) -> None:
    _timings(bench)
    _accuracy(bench)
    _additions(bench)
    _confidence(bench)


def _scans(bench, count, **recipe):
    return [simulate.four_colour_scan(seed=bench.seed + n, **recipe) for n in range(count)]


def _all_followed(scan, tracks):
    return (scan.followed_by(tracks).sum(1) == 1).all()


def _score(scans, detector=None, **options):
    """A table row, and for every lane found whether it is right and its confidence."""
    followed, counted, right, confidence, seconds = [], [], [], [], 0.0
    for scan in scans:
        peaks = scan.peaks(**(detector or {}))
        start = time.process_time()
        try:
            lanes = gel.track_lanes(peaks, scan.shape, **options)
        except AnalysisError:
            lanes = ()
        seconds += time.process_time() - start
        follows = scan.followed_by(lane_tracks(lanes, scan.shape[0]))
        followed.extend(follows.sum(1) == 1)
        counted.append(tuple(lane.well for lane in lanes) == scan.wells)
        right.extend(follows.any(0))
        confidence.extend(lane.confidence for lane in lanes)
    row = {
        "lanes": len(followed),
        "right from end to end": np.mean(followed),
        "gels with all wells right": np.mean(counted),
        "CPU s a gel": seconds / len(scans),
    }
    return row, np.array(right), np.array(confidence)


def _timings(bench):
    settings = gel.GelSettings()
    for kind in ("fragment", "sequencing"):
        (scan,) = _scans(bench, 1, kind=kind, wells=96, spacing=5, scans=4000)
        image, blur, size = read_image(scan.image), blur_seconds(scan.image), f"96-well {kind} scan"
        bench.time(
            "Estimate crosstalk and unmix",
            size,
            partial(prepare_scan, image, settings),
            lambda found, scan=scan: abs(found.crosstalk - scan.crosstalk).max() < 0.04,
            blur,
        )
        bench.time(
            "Find band centres and track",
            size,
            partial(find_scan_lanes, prepare_scan(image, settings), settings),
            lambda found, scan=scan: _all_followed(scan, found.tracks),
            blur,
        )
    (scan,) = _scans(bench, 1, wells=24, swing=1, wander=0.5)
    for tracking in SCHEDULES:
        track = partial(gel.track, scan.peaks(), scan.shape, tracking)
        check = partial(_all_followed, scan)
        bench.time(f"Track from peaks, {tracking}", "24-well fragment run", track, check)


def _accuracy(bench):
    rows = [{"run": name} | _score(_scans(bench, 5, **each))[0] for name, each in RUNS.items()]
    bench.table("Lane tracking with the defaults (simulated peaks, 3% missed, 3% false)", rows)


def _additions(bench):
    """Every annealing variant starts from the same lanes and gets the same number of moves."""
    paper = SCHEDULES["annealing"]
    plain = replace(paper, **dict.fromkeys(ADDITIONS, False))
    schedules = {"middle scans only, no annealing": replace(paper, stages=0), "plain": plain}
    schedules |= {f"plain + {name}": replace(plain, **{name: True}) for name in ADDITIONS}
    schedules |= {f"paper - {name}": replace(paper, **{name: False}) for name in ADDITIONS}
    schedules["paper: all four"] = paper
    variants = {name: {"tracking": "annealing", "schedule": s} for name, s in schedules.items()}
    variants["comb, no annealing"] = {"schedule": replace(SCHEDULES["comb"], stages=0)}
    variants["comb and annealing (default)"] = {}

    scans = _scans(bench, 20, wells=16, swing=3, wander=1.5)
    rows = [{"tracker": name} | _score(scans, **each)[0] for name, each in variants.items()]
    bench.table("What each addition buys (simulated fragment runs, 16 wells, strong swing)", rows)


def _confidence(bench):
    """Easy gels lose no lane, so these are sparse, flawed and badly detected."""
    hard = _scans(bench, 80, kind="sparse", wells=36, bubbles=6, swing=3)
    _, right, confidence = _score(hard, {"scatter": 0.07, "missed": 0.1, "false": 0.06})
    edges = [0, DOUBTFUL_BELOW, 0.9, np.inf]
    rows = []
    for low, high in pairwise(edges):
        among = (confidence >= low) & (confidence < high)
        span = f"{low:g} to {min(high, 1):g}"
        rows.append({"confidence": span, "lanes": among.sum(), "wrong": (among & ~right).sum()})
    bench.table("Lane confidence on very hard runs (simulated)", rows)
