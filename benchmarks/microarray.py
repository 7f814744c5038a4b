"""Microarrays, from the grid on: segmentation methods, layouts, the GPR, edits, and a peer."""

import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from benchmarks.harness import Bench, blur_seconds, fastest
from spotlane import SpotlaneError, microarray, simulate
from spotlane.microarray.settings import MicroarraySettings, Segmentation

# After tables 2 and 4 of Shao et al.: spots in a block, their pitch and their diameter. SIB's
# pitch is doubled to make it as sparse as the paper shows it.
SHAO_SETS = {
    "GEO": {"spots": (13, 14), "pitch": 12, "diameter": 8.4, "level": 400},
    "BCM": {"spots": (22, 22), "pitch": 25, "diameter": 14.3},
    "SMD": {"spots": (14, 18), "pitch": 18, "diameter": 13.2},
    "UCSF": {"spots": (14, 15), "pitch": 8, "diameter": 5.8},
    "SIB": {"spots": (7, 7), "pitch": 36, "diameter": 14.5},
    "DeRisi": {"spots": (40, 40), "pitch": 8, "diameter": 5.8, "level": 2000},
}
SPOTS_PER_SET = 900
VISIBLE, STRONG = 2, 3  # the signal over a background pixel's noise
GOOD_DICE = 0.8


def run(bench: Bench) -> None:
    compare_methods(bench)
    time_whole_slide(bench)
    compare_with_magnify(bench)
    score_real_arrays(bench)


def snr(slide):
    """(spots, 2), taking the noise of a background pixel from the absent spots."""
    absent = slide.spots.filter(~slide.spots["present"])
    noise = (absent["error_1"] * absent["area"].sqrt()).median()
    return slide.spots.select("signal_1", "signal_2").to_numpy() / noise


def median_error(signal, slide):
    """The median relative error of the first channel's strong signals."""
    strong = snr(slide).min(1) > STRONG
    return np.nanmedian(abs(signal[strong] / slide.spots["signal_1"].to_numpy()[strong] - 1))


def is_right(result, slide, tolerance=0.03):
    return median_error(result.spots["signal_1"].to_numpy(), slide) < tolerance


def compare_methods(bench: Bench) -> None:
    """Shao's experiment: every method on six kinds of array, dirty, on one and the same grid."""
    shares, errors = defaultdict(dict), defaultdict(lambda: defaultdict(list))
    for name, kind in SHAO_SETS.items():
        blocks = (1, max(round(SPOTS_PER_SET / np.prod(kind["spots"])), 1))
        slide = simulate.spotted_slide(blocks, **kind, dirt=2, comets=0.02, seed=bench.seed)
        grid = microarray.analyze(slide.image, blocks=blocks, spots=kind["spots"]).grid
        for method in get_args(Segmentation):
            settings = MicroarraySettings(segmentation=method)
            measure = partial(microarray.measure, slide.image, grid, settings)
            result = measure()
            dice = slide.dice(result.labels)[snr(slide).max(1) > VISIBLE]
            shares[method][name] = 100 * np.mean(dice >= GOOD_DICE)
            for figure, values in spot_errors(result, slide).items():
                errors[method][figure].extend(values)
            if name == "SMD":
                size, check = (
                    f"{len(grid.xy):,} spots",
                    partial(is_right, slide=slide, tolerance=0.3),
                )
                bench.time(f"segment: {method}", size, measure, check, blur_seconds(slide.image))
    bench.table(
        f"Visible spots with a Dice overlap of {GOOD_DICE} or more, % (simulated)",
        [{"method": method, **row} for method, row in shares.items()],
    )
    bench.table(
        "Errors of measurement over all six sets (simulated)",
        [
            {
                "method": method,
                "area, RMS px": np.sqrt(np.mean(np.square(found["area"]))),
                "strong spots kept, %": 100 * np.mean(found["kept"]),
                "their log ratio, RMS over the noise limit": np.sqrt(
                    np.nanmean(np.square(found["ratio"]))
                ),
                "bias where absent, standard errors": np.median(found["bias"]),
            }
            for method, found in errors.items()
        ],
    )


def spot_errors(result, slide):
    truth, spots = slide.spots, result.spots
    strong = snr(slide).min(1) > STRONG
    kept = strong & (spots["flag"] == "ok").to_numpy()
    signal = truth.select("signal_1", "signal_2").to_numpy()[kept]
    limit = np.hypot(*(truth.select("error_1", "error_2").to_numpy()[kept] / signal).T) / np.log(2)
    ratio = spots["log2_ratio"].to_numpy()[kept] - np.log2(signal[:, 0] / signal[:, 1])
    return {
        "area": (result.measured.area - truth["area"].to_numpy())[strong],
        "kept": kept[strong],
        "ratio": ratio / limit,
        "bias": (spots["signal_1"] / truth["error_1"]).filter(~truth["present"]).drop_nulls(),
    }


def time_whole_slide(bench: Bench) -> None:
    slide = simulate.spotted_slide((12, 4), (22, 22), pitch=38, seed=bench.seed)
    count, blur = len(slide.spots), blur_seconds(slide.image)
    size = f"2 x {slide.image[0].size / 1e6:.0f} Mpx, {count:,} spots"
    right = partial(is_right, slide=slide)
    with tempfile.TemporaryDirectory() as folder:
        gal = Path(folder, "slide.gal")
        gal.write_text(slide.gal())
        read = partial(microarray.read_layout, gal)
        bench.time(
            "read a GAL", f"{count:,} features", read, lambda got: len(got.features) == count
        )
        result = microarray.analyze(slide.image, gal)

    def analyze():
        fresh = microarray.analyze(slide.image, result.layout)
        return fresh if len(fresh.spots) == count else None

    def move_block():
        moved = microarray.apply_edits(result, [microarray.MoveBlock(block=7, dx=2, dy=-1)])
        return moved if len(moved.spots) == count else None

    bench.time("microarray.analyze with a GAL", size, analyze, right, blur)
    bench.time("move a block and rebuild the table", size, move_block, right, blur)
    write = partial(microarray.gpr_bytes, result)
    bench.time("write a GPR", size, write, lambda gpr: gpr.count(b'"probe ') == count, blur)


def compare_with_magnify(bench: Bench) -> None:
    """magnify takes one block, and is told its shape, pitch and spot size."""
    shape, pitch, diameter = (22, 22), 38, 23
    slide = simulate.spotted_slide(
        (1, 1), shape, pitch=pitch, diameter=diameter, margin=1, seed=bench.seed
    )
    given = {"image": slide.image, "shape": shape, "pitch": pitch, "diameter": diameter}
    if (theirs := bench.peer("magnify", ["magnify==0.12.6"], given)) is None:
        return

    def ours():
        return microarray.analyze(slide.image).spots["signal_1"].to_numpy()

    programs = {
        "spotlane": (ours(), fastest(ours)),
        "magnify": (theirs["signal"][:, 0], float(theirs["seconds"])),
    }
    bench.table(
        "One block of 22 x 22 spots in two channels (simulated)",
        [
            {
                "program": name,
                "ms a spot": 1000 * seconds / len(slide.spots),
                "median error of strong signals, %": 100 * median_error(signal, slide),
            }
            for name, (signal, seconds) in programs.items()
        ],
    )


def score_real_arrays(bench: Bench) -> None:
    agreement = defaultdict(list)
    for case in bench.cases("arrays"):
        reference = np.genfromtxt(bench.data / case["reference"], delimiter=",", skip_header=1)
        try:
            result = microarray.analyze(
                bench.data / case["image"], None, case["blocks"], case["spots"]
            )
        except SpotlaneError:
            agreement[case["source"]].append(0.0)
            continue
        rows = np.ravel_multi_index(reference[:, :3].astype(int).T - 1, result.grid.address.max(0))
        signal = result.measured.signal[rows, 0]
        agreement[case["source"]].append(np.corrcoef(signal, reference[:, 5])[0, 1])
    if agreement:
        bench.table(
            "Signals against another program's, layout given (real; 0 where declined)",
            [
                {"source": source, "images": len(r), "median r": np.median(r), "lowest r": min(r)}
                for source, r in agreement.items()
            ],
        )
