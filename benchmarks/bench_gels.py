"""Finding the lanes of bench gels and blots: simulated hardships, public images, and gelpy."""

import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.harness import Bench, blur_seconds
from spotlane import AnalysisError, simulate
from spotlane.gel.bench import find_bench_lanes, prepare_bench
from spotlane.gel.flags import DOUBTFUL_BELOW
from spotlane.gel.settings import GelSettings
from spotlane.io.images import read_image

REPEATS = 3
SCENES = {
    "agarose": {},
    "empty wells and labels": {"wells": 14, "empty_wells": (2, 5, 6, 11), "labels": True},
    "tilted by 12 degrees": {"tilt": 12},
    "strong smile and fanning": {"wells": 16, "smile": 0.1, "fan": 0.15},
    "faint and dusty": {"level": 400, "dust": 300},
    "40 wells": {"wells": 40, "pitch": 24},
    "a single lane": {"wells": 1},
    "two tiers": {"wells": 16, "tiers": 2, "length": 300},
    "protein, touching lanes": {"kind": "protein", "fill": 0.97},
    "blot, a single row": {"kind": "blot", "ladder_wells": (), "samples": [[(50, 1)], [(50, 0.4)]]},
    "two membranes": {"kind": "blot", "tiers": 2, "length": 240},
}


def run(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as folder:
        simulated(bench, Path(folder))
    lane_counts(bench)
    boxed_bands(bench)
    for pitch in (48, 120, 300):
        scene = simulate.bench_gel(pitch=pitch, length=10 * pitch, seed=bench.seed)
        bench.time(
            "polarity and lanes of a bench gel",
            "{1} x {0} px, 10 lanes".format(*scene.image.shape),
            lambda scene=scene: find_lanes(scene.image),
            lambda lanes: len(lanes) == 10,
            blur_seconds(scene.image),
        )


def find_lanes(source):
    settings = GelSettings()
    try:
        return find_bench_lanes(prepare_bench(read_image(source), settings), settings).lanes
    except AnalysisError:
        return ()


def follows(x, scene):
    """(found, true): does a lane pass through all bands of a true one? `x` is (found, bands)."""
    near = abs(x - scene.bands["x"].to_numpy()) < 0.25 * scene.pitch
    owner = scene.bands["lane"].to_numpy()
    return np.column_stack([near[:, owner == lane].all(1) for lane in scene.lanes["lane"]])


def all_right(matches):
    return bool((matches.sum(0) == 1).all() and (matches.sum(1) == 1).all())


def with_gelpy(bench, paths, counts):
    """gelpy's lane centres for each file and its median seconds, or None without `--peers`."""
    arrays = {"paths": [str(path) for path in paths], "counts": counts}
    answers = bench.peer("gelpy", ["gelpy==1.1.0"], arrays)
    if answers is None:
        return None
    return [answers[f"centres_{n}"] for n in range(len(paths))], np.median(answers["seconds"])


def gelpy_on_scenes(bench, scenes, paths, cropped):
    """Whether each scene came out right, and the median seconds. gelpy expects a tight crop."""
    lefts = []
    for scene, path in zip(scenes, paths, strict=True):
        left, right = 0, None
        if cropped:
            left = int(scene.bands["x"].min() - scene.pitch / 2)
            right = int(scene.bands["x"].max() + scene.pitch / 2)
        tifffile.imwrite(path, scene.image[:, left:right])
        lefts.append(left)
    centres, seconds = with_gelpy(bench, paths, [scene.lanes["well"].max() for scene in scenes])
    # gelpy places a lane in every well, loaded or not: only a missed lane counts against it.
    return [
        (follows(left + x[:, None], scene).sum(0) == 1).all()
        for x, left, scene in zip(centres, lefts, scenes, strict=True)
    ], seconds


def simulated(bench, folder):
    scenes = [
        simulate.bench_gel(**recipe, seed=100 * bench.seed + repeat)
        for recipe in SCENES.values()
        for repeat in range(REPEATS)
    ]
    paths = [folder / f"{n}.tif" for n in range(len(scenes))]
    ours, wrong, doubtful, seconds = [], [], [], []
    for scene, path in zip(scenes, paths, strict=True):
        tifffile.imwrite(path, scene.image)
        start = time.perf_counter()
        lanes = find_lanes(path)
        seconds.append(time.perf_counter() - start)
        x = np.reshape([lane.x_at(scene.bands["y"]) for lane in lanes], (-1, len(scene.bands)))
        matches = follows(x, scene)
        ours.append(all_right(matches))
        wrong.extend(matches.sum(1) != 1)
        doubtful.extend(lane.confidence < DOUBTFUL_BELOW for lane in lanes)

    columns = {"spotlane": (ours, np.median(seconds))}
    for cropped in (False, True) if bench.peers else ():
        name = "gelpy, told the wells" + (" and cropped to them" if cropped else "")
        columns[name] = gelpy_on_scenes(bench, scenes, paths, cropped)
    rows = [
        {"scene": name}
        | {who: sum(right[n * REPEATS : (n + 1) * REPEATS]) for who, (right, _) in columns.items()}
        for n, name in enumerate(SCENES)
    ]
    rows.append({"scene": "median seconds"} | {who: t for who, (_, t) in columns.items()})
    bench.table(f"Simulated gels with every lane right, of {REPEATS}", rows)
    wrong, doubtful = np.array(wrong), np.array(doubtful)
    bench.table(
        "Confidence of the lanes found (simulated)",
        [
            {"lanes": name, "number": int(some.sum()), "doubtful": int(doubtful[some].sum())}
            for name, some in (("right", ~wrong), ("wrong", wrong))
        ],
    )


def lane_counts(bench):
    if not (cases := bench.cases("lane_counts")):
        return
    found = [len(find_lanes(bench.data / case["image"])) for case in cases]
    missed = [c["image"] for c, n in zip(cases, found, strict=True) if n != c["lanes"]]
    row = {"gels": len(cases), "exact": len(cases) - len(missed), "missed": ", ".join(missed)}
    bench.table("Real gels: the number of lanes against model-labelled counts", [row])


def boxed_bands(bench):
    if not (cases := bench.cases("boxed_bands")):
        return
    paths = [bench.data / case["image"] for case in cases]
    boxes = [np.array(case["boxes"], float) for case in cases]

    def row(program, crossings):
        hits = [
            (abs(x - box[:, [0, 2]].mean(1)) < 0.3 * (box[:, 2] - box[:, 0])).sum(0) == 1
            for x, box in zip(crossings, boxes, strict=True)
        ]
        share = np.concatenate(hits).mean()
        return {"program": program, "boxes": share, "whole blots": sum(map(all, hits))}

    ours = [
        np.reshape([lane.x_at(box[:, [1, 3]].mean(1)) for lane in find_lanes(path)], (-1, len(box)))
        for path, box in zip(paths, boxes, strict=True)
    ]
    rows = [row("spotlane", ours)]
    # Boxes in the same membrane as the first lie within three box widths of its row.
    counts = [(abs(box[:, 1] - box[0, 1]) < 3 * (box[0, 2] - box[0, 0])).sum() for box in boxes]
    if peer := with_gelpy(bench, paths, counts):
        rows.append(row("gelpy, told the number of lanes", [x[:, None] for x in peer[0]]))
    bench.table(
        f"{len(cases)} real blots: experimenters' boxes that exactly one lane crosses", rows
    )
