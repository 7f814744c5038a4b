"""Bead detection: speed, the noise and illumination experiment of Ghosh et al., and real tiles."""

from itertools import product

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from benchmarks.harness import Bench, blur_seconds
from spotlane import beads, simulate
from spotlane.io.images import read_image

DETECTORS = ("rings", "ghosh")
CONDITIONS = {
    "plain": {},
    "5% salt": {"salt": 0.05},
    "10% salt": {"salt": 0.1},
    "25% ramp": {"ramp": 0.25},
    "50% ramp": {"ramp": 0.5},
    "10% salt, 50% ramp": {"salt": 0.1, "ramp": 0.5},
    "as much dust as beads": {"dust": 800},
    "touching beads": {"clumping": 0.8},
    "hundredfold brightness": {"level_range": 100, "bits": 16},
    "dark beads": {"look": "dark", "background": 200},
    "ring-shaped beads": {"look": "ring", "background": 170, "radius": 8},
}


def centres(table: pl.DataFrame) -> np.ndarray:
    return table.select("x", "y").to_numpy()


def tally(truth: np.ndarray, found: np.ndarray, reach: float) -> np.ndarray:
    """Hits (mutually nearest, within reach), true beads and reported beads."""
    if not len(found):
        return np.array([0, len(truth), 0])
    distance, nearest = KDTree(found).query(truth)
    mutual = KDTree(truth).query(found)[1][nearest] == np.arange(len(truth))
    return np.array([(mutual & (distance <= reach)).sum(), len(truth), len(found)])


def scores(counts: np.ndarray) -> dict[str, float]:
    hits, true, found = counts
    return {
        "sensitivity": hits / true,
        "precision": hits / max(found, 1),
        "F1": 2 * hits / (true + found),
    }


def run(bench: Bench) -> None:
    speed(bench)
    conditions(bench)
    training(bench)
    real_tiles(bench)


def speed(bench: Bench) -> None:
    field = simulate.bead_field(bench.seed, beads=3000, shape=(1800, 1800))
    rows = []
    for detector in DETECTORS:

        def score(table: pl.DataFrame) -> dict[str, float]:
            return scores(tally(field.xy, centres(table), 3))

        seconds = bench.time(
            f"detect beads, {detector}",
            "3,000 beads, 3.2 Mpx",
            lambda detector=detector: beads.detect(field.image, detector=detector),
            lambda table: score(table)["F1"] > 0.8,
            blur_seconds(field.image),
        )
        found = beads.detect(field.image, detector=detector)
        rows.append({"program": f"spotlane, {detector}", **score(found), "seconds": seconds})
    if peer := tuned_trackpy(bench, [field.image], [field.xy], 3):
        bench.table("Detection beside trackpy, 3,000 simulated beads", [*rows, peer])


def conditions(bench: Bench) -> None:
    rows = []
    for name, options in CONDITIONS.items():
        field = simulate.bead_field(bench.seed, beads=800, shape=(1000, 1000), **options)
        row = {"picture": name}
        for detector in DETECTORS:
            found = centres(beads.detect(field.image, detector=detector))
            result = scores(tally(field.xy, found, 3))
            row |= {f"{detector} {key}": result[key] for key in ("sensitivity", "precision")}
        rows.append(row)
    bench.table("Detection of 800 simulated beads, with the shipped models", rows)


def training(bench: Bench) -> None:
    """The paper's table 4: ten-fold cross-validation on labelled candidates."""
    field = simulate.bead_field(bench.seed, beads=1500, shape=(1500, 1500), dust=300)
    rows = []
    for detector in DETECTORS:
        table = beads.candidates(field.image, detector=detector)
        bead = KDTree(field.xy).query(centres(table))[0] < 3
        labels = table.with_columns(label=bead, labelled_by=None)
        bench.time(
            f"train a bead model, {detector}",
            f"{len(table):,} candidates",
            lambda labels=labels: beads.train(labels),
            lambda result: result.scores["mean"].min() > 0.8,
        )
        row = {"detector": detector, **dict(beads.train(labels).scores["measure", "mean"].rows())}
        row["left to a person"] = table["label"].is_null().mean()
        row["wrong among the obvious"] = ((table["label"] == "bead") != pl.Series(bead)).mean()
        rows.append(row)
    bench.table("A model of one's own, cross-validated on simulated candidates", rows)


def real_tiles(bench: Bench) -> None:
    if not (cases := bench.cases("bead_tiles")):
        return
    images = [read_image(bench.data / case["image"]).pixels[0] for case in cases]
    truths = [np.array(case["beads"]) for case in cases]
    rows = []
    for detector in DETECTORS:
        found = [centres(beads.detect(image, detector=detector)) for image in images]
        counts = sum(tally(*pair, 5) for pair in zip(truths, found, strict=True))
        rows.append({"program": f"spotlane, {detector}", **scores(counts)})
    if peer := tuned_trackpy(bench, images, truths, 5):
        rows.append({key: peer[key] for key in rows[0]})
    bench.table(f"Detection on {len(cases)} real tiles, as BeadNet's authors marked them", rows)


def tuned_trackpy(bench: Bench, images: list, truths: list, reach: float) -> dict | None:
    """Its best: diameter, separation, least mass and margin are chosen with the answers."""
    diameters, separations = [7, 9, 9, 11, 13], [7, 6, 8, 7, 9]
    given = {"images": images, "diameters": diameters, "separations": separations}
    if (answers := bench.peer("trackpy", ["trackpy", "numba"], given)) is None:
        return None
    trials = []
    for trial in range(len(diameters)):
        found, seconds = answers[f"found_{trial}"], float(answers[f"seconds_{trial}"])
        typical = np.median(np.sort(found[:, 3])[-sum(map(len, truths)) :])
        from_edge = np.minimum(found[:, 1:3], np.array(images[0].shape[::-1]) - 1 - found[:, 1:3])
        for share, margin in product(np.arange(0, 0.9, 0.1), (0, 3, 4, 5)):
            kept = found[(found[:, 3] >= share * typical) & (from_edge.min(1) >= margin)]
            counts = sum(
                tally(truth, kept[kept[:, 0] == n, 1:3], reach) for n, truth in enumerate(truths)
            )
            trials.append({"program": "trackpy, tuned", **scores(counts), "seconds": seconds})
    return max(trials, key=lambda trial: trial["F1"])
