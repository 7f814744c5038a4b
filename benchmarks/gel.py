"""Bands, sizes and amounts of gels: simulated hardships, damaged ladders, and public images."""

import json
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Bench, blur_seconds
from spotlane import gel, simulate
from spotlane.report.gel import build_page
from spotlane.report.gel_figure import figure_png

REPEATS = 3
BENCH_GELS = {
    "agarose, three ladders": {"wells": 11, "ladder_wells": (1, 6, 11), "smile": 0.06},
    "agarose, two ladders": {"wells": 11, "smile": 0.06},
    "agarose, one ladder": {"wells": 11, "ladder_wells": (1,), "smile": 0.06},
    "faint and dusty": {"level": 400, "dust": 150},
    "two tiers": {"tiers": 2},
    "protein, touching lanes": {"kind": "protein", "fill": 0.97},
    "blot": {"kind": "blot"},
}
SCANS = {
    "fragments": {"wells": 36},
    "fragments, 96 wells": {"wells": 96, "spacing": 5},
    "sequencing": {"kind": "sequencing"},
}


def run(bench: Bench) -> None:
    seeds = range(bench.seed, bench.seed + REPEATS)
    rows = [{"gel": name} | bench_scores(options, seeds) for name, options in BENCH_GELS.items()]
    bench.table("Bands of simulated bench gels", rows)
    rows = [{"scan": name} | scan_scores(options, bench.seed) for name, options in SCANS.items()]
    bench.table("Bands of simulated four-colour scans", rows)
    wrong_ladders(bench)
    if bench.data is not None:
        known_masses(bench, bench.data / "gel/gelgenie")
        dilution_blot(bench, bench.data / "gel/gel-blot-analyzer")
    timings(bench)


def matched(result, truth, reach):
    """The true bands beside those found within `reach` (by column), and the F1 score."""
    scale = np.array(list(reach.values()))
    true, found = (table.select(*reach).to_numpy() / scale for table in (truth, result.bands))
    pairs = []
    for lane in truth["lane"].unique():
        mine = np.flatnonzero(truth["lane"] == lane)
        near = np.flatnonzero(abs(found[:, 0] - true[mine, 0].mean()) < np.ptp(true[mine, 0]) + 1)
        if len(near):
            apart = np.linalg.norm(true[mine, None] - found[near], axis=2)
            pairs += [
                (k, near[row.argmin()]) for k, row in zip(mine, apart, strict=True) if row.min() < 1
            ]
    ours, theirs = np.array(pairs).T[::-1]
    ours, first = np.unique(ours, return_index=True)
    return truth[theirs[first]], result.bands[ours], 2 * len(ours) / (len(true) + len(found))


def relative_error(found, true):
    return (found / true - 1).abs().fill_null(1)


def bench_scores(options, seeds):
    rows = []
    for seed in seeds:
        scene = simulate.bench_gel(seed=seed, **options)
        result = gel.analyze(scene.image, scene.ladder)
        true, found, f1 = matched(result, scene.bands, {"x": 0.3 * scene.pitch, "y": 4})
        covered = (found["size"] - true["size"]).abs() < 2 * found["size_error"]
        rows.append(
            {
                "band F1": f1,
                "mean size error %": 100
                * relative_error(found["size"], true["size"]).filter(~true["ladder"]).mean(),
                "sizes within two errors": covered.filter(~true["ladder"]).mean(),
                "median volume error %": 100
                * relative_error(found["volume"], true["volume"]).median(),
            }
        )
    return pl.DataFrame(rows).mean().row(0, named=True)


def scan_scores(options, seed):
    scene = simulate.four_colour_scan(seed=seed, **options)
    sized = scene.bands["ladder"].any()
    result = gel.analyze(scene.image, scene.ladder if sized else None)
    true, found, f1 = matched(result, scene.bands, {"x": 2.5, "y": 2.5, "channel": 0.5})
    error = (found["size"] - true["size"]).abs().fill_null(np.inf).filter(~true["ladder"])
    return {
        "band F1": f1,
        "alleles within 0.5 nt": (error <= 0.5).mean() if sized else None,
        "median volume error %": 100 * relative_error(found["volume"], true["volume"]).median(),
    }


def wrong_ladders(bench):
    """Run one named ladder, and give each of the others of its kind."""
    rows = []
    for name in ("neb-1kb", "neb-100bp", "generuler-1kb-plus", "precision-plus"):
        ladder = gel.LADDERS[name]
        kind = "protein" if ladder.unit == "kDa" else "agarose"
        scene = simulate.bench_gel(kind, ladder=ladder.sizes, length=700, seed=bench.seed)
        lanes = gel.analyze(scene.image).gel.lanes
        outcomes = dict.fromkeys(("declined", "sizes right", "wrong, flagged", "wrong"), 0)
        for other in gel.LADDERS.values():
            if other.unit == ladder.unit and other is not ladder:
                outcomes[outcome(gel.measure(scene.image, lanes, other), scene)] += 1
        rows.append({"ladder on the gel": name} | outcomes)
    bench.table("Naming another maker's ladder, on simulated gels", rows)


def outcome(result, scene):
    true, found, _ = matched(result, scene.bands, {"x": 0.3 * scene.pitch, "y": 4})
    if found["size"].is_null().all():
        return "declined"
    inside = ~found["flags"].str.contains("extrapolated")
    if relative_error(found["size"], true["size"]).filter(inside).mean() < 0.05:
        return "sizes right"
    return "wrong, flagged" if found["flags"].str.contains("doubtful_ladder").all() else "wrong"


def known_masses(bench, folder: Path):
    ladder, rows = gel.LADDERS["neb-1kb-plus"], []
    known = dict(zip(ladder.sizes, ladder.masses, strict=True))
    for path in sorted(folder.glob("*.tif")):
        result = gel.analyze(path, ladder)
        for (lane,), rungs in result.bands.drop_nulls("rung").group_by("lane", maintain_order=True):
            # Each lane is its own standard: the loads of the lanes differ, and are not stated.
            ratio = rungs["volume"] / pl.Series([known[rung] for rung in rungs["rung"]])
            error = 100 * relative_error(ratio, ratio.median())
            rows.append(
                {
                    "image": path.name,
                    "lane": lane,
                    "rungs of 19": rungs.height,
                    "mean mass error %": error.mean(),
                    "median mass error %": error.median(),
                    "size error, rung left out %": 100
                    * result.sizing.standards[lane - 1].error(ladder),
                }
            )
    bench.table("Real NEB 1 kb Plus ladders (GelGenie)", rows)


def dilution_blot(bench, folder: Path):
    marks = json.loads((folder / "TEST_GEL_AK_truth.json").read_text(encoding="utf-8"))
    result = gel.analyze(folder / "TEST_GEL_AK_original.png", "precision-plus")
    rows = []
    for side, lane in (("left", 1), ("right", result.lanes.height)):
        marked = {float(size): y for y, size in marks[side]}
        rungs = result.bands.filter(lane=lane).drop_nulls("rung")
        off = [abs(y - marked[rung]) for y, rung in rungs.select("y", "rung").rows()]
        rows.append(
            {
                "ladder": side,
                "rungs of 10": len(off),
                "furthest from its mark, px": max(off, default=None),
            }
        )
    bench.table("Real blot (Gel-Blot-Analyzer): the ladders that its author marked", rows)

    samples = result.bands.filter(pl.col("lane").is_between(2, result.lanes.height - 1))
    series = samples.sort("volume").unique("lane", keep="last").sort("lane")
    step = pl.col("volume") / pl.col("volume").shift()
    rows = series.select("lane", "size", "flags", step.alias("volume over the last (2 expected)"))
    bench.table("The same blot: its two-fold dilution series", rows.to_dicts())


def timings(bench):
    scan = simulate.four_colour_scan(wells=96, spacing=5, scans=4000, seed=bench.seed)
    slabs = [
        simulate.bench_gel(wells=15, pitch=p, length=13 * p, seed=bench.seed) for p in (60, 200)
    ]
    for name, scene in (("four-colour scan", scan), *(("bench gel", slab) for slab in slabs)):
        size, blur = " x ".join(map(str, scene.image.shape[::-1])), blur_seconds(scene.image)
        result = gel.analyze(scene.image, scene.ladder)
        band = result.bands.row(result.bands.height // 2, named=True)
        split = gel.SplitBand(lane=band["lane"], channel=band["channel"], y=band["y"])

        def complete(answer, scene=scene):
            return abs(answer.bands.height / scene.bands.height - 1) < 0.05

        features = {
            "whole analysis": (lambda s=scene: gel.analyze(s.image), complete),
            "whole analysis, with sizes": (
                lambda s=scene: gel.analyze(s.image, s.ladder),
                lambda answer: complete(answer) and answer.bands["size"].null_count() < 5,
            ),
            "an edit": (lambda r=result, e=split: gel.apply_edits(r, [e]), complete),
            "report figures": (lambda r=result: list(build_page(r).figures()), len),
            "annotated PNG": (lambda r=result: figure_png(r), len),
        }
        for feature, (function, check) in features.items():
            bench.time(f"{name}: {feature}", size, function, check, blur)
