"""Finding grids: speed, the default beside Lipori's and Shao's methods, and public real arrays."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import Bench, blur_seconds
from spotlane import AnalysisError
from spotlane.io.images import read_image
from spotlane.microarray import Grid, MicroarraySettings
from spotlane.microarray.gridding import find_grid
from spotlane.simulate import Slide, spotted_slide

METHODS = ("slide", "lipori", "shao")
# Six slides of Lipori's table 1, by SMD number: spots a block, mean radius, the two axes' angles.
LIPORI = {
    14013: ((31, 32), 4.5, 0.02, 89.94),
    15989: ((18, 19), 7.0, 0.59, 90.02),
    20385: ((18, 18), 7.5, 0.14, 91.44),
    22588: ((18, 16), 7.0, 8.15, 98.42),
    24494: ((17, 17), 4.5, -1.11, 89.78),
    24753: ((15, 16), 3.5, 0.39, 90.10),
}
HARD: dict[str, dict[str, Any]] = {
    "turned by 25 degrees": {"rotation": 25},
    "skewed, unequal pitches": {"skew": 6, "aspect": 1.4},
    "hexagonal": {"hexagonal": True},
    "faint": {"level": 120},
    "dusty, with comets": {"dirt": 5, "comets": 0.05},
    "two thirds absent": {"absent": 0.67},
}
# A position is in its own cell within this many pitches of the truth.
OWN_CELL = 0.45


def grid_of(source: Any, **options: Any) -> Grid | None:
    try:
        return find_grid(read_image(source), MicroarraySettings.build(**options))
    except AnalysisError:
        return None


def errors(slide: Slide, grid: Grid | None) -> np.ndarray:
    """(blocks, spots) distances from the truth in pixels; infinite if the shape is wrong."""
    address = slide.spots["block", "row", "column"].to_numpy()
    distance = np.full(len(address), np.inf)
    if grid is not None and np.array_equal(grid.address, address):
        distance = np.hypot(*(grid.xy - slide.spots["x", "y"].to_numpy()).T)
    return distance.reshape(address[-1, 0], -1)


def score(slide: Slide, grid: Grid | None) -> str:
    """Blocks that are right and trusted, their centre error, and any that are trusted wrongly."""
    distance = errors(slide, grid)
    right = (distance < OWN_CELL * slide.pitch).all(axis=1)
    trusted = np.zeros_like(right)
    if grid is not None:
        trusted = np.isin(np.arange(len(right)) + 1, grid.address[~grid.doubtful, 0])
    good = right & trusted
    text = f"{good.sum()}/{len(good)}"
    if good.any():
        present = slide.spots["present"].to_numpy().reshape(distance.shape)
        text += f", {distance[good][present[good]].mean():.2f} px"
    return text + (f", {(trusted & ~right).sum()} wrong" if (trusted & ~right).any() else "")


def time_methods(bench: Bench) -> None:
    small = spotted_slide((2, 2), (16, 16), pitch=20, dirt=0.2, seed=bench.seed)
    large = spotted_slide((12, 4), (22, 22), pitch=24, seed=bench.seed)
    for slide, methods in ((small, METHODS), (large, METHODS[:1])):
        size = f"2 x {slide.labels.size / 1e6:.1f} Mpx, {len(slide.spots):,} spots"
        yardstick = blur_seconds(slide.image)
        for method in methods:
            bench.time(
                f"gridding ({method})",
                size,
                partial(grid_of, slide.image, gridding=method),
                lambda grid, slide=slide: errors(slide, grid).max() < OWN_CELL * slide.pitch,
                yardstick,
            )


def compare_methods(bench: Bench) -> None:
    recipes = {
        f"as SMD {number}": {
            "spots": spots,
            "pitch": 3.2 * radius,
            "diameter": 2 * radius,
            "rotation": alpha,
            "skew": beta - alpha - 90,
        }
        for number, (spots, radius, alpha, beta) in LIPORI.items()
    }
    rows = []
    for number, (name, recipe) in enumerate((recipes | HARD).items()):
        slide = spotted_slide((3, 2), **recipe, seed=bench.seed + number)
        scores = {method: score(slide, grid_of(slide.image, gridding=method)) for method in METHODS}
        rows.append({"scene": name, **scores})
    bench.table("Blocks right and trusted, and centre error before segmentation (simulated)", rows)


def real_cdna(bench: Bench) -> None:
    rows = []
    for case in bench.cases("cdna"):
        grid = grid_of(bench.data / case["image"])
        shape = [0, 0, 0] if grid is None else grid.address.max(axis=0).tolist()
        rows.append(
            {
                "slide": case["image"].rpartition("/")[2],
                "blocks x rows x columns": " x ".join(map(str, shape)),
                "as model-labelled": shape in [[32, count, 28] for count in case["rows"]],
                "doubtful blocks": grid and len(set(grid.address[grid.doubtful, 0])),
            }
        )
    if rows:
        bench.table("Whole cDNA slides (real, no parameter)", rows)


def agrees(grid: Grid | None, case: dict[str, Any], reference: np.ndarray) -> bool:
    """Whether a grid has the reference's shape, and its positions where it gives any."""
    shape = (np.prod(case["blocks"]), *case["spots"])
    if grid is None or tuple(grid.address.max(axis=0)) != shape:
        return False
    rows = np.ravel_multi_index(tuple(reference[:, :3].astype(int).T - 1), shape)
    astray = np.hypot(*(grid.xy[rows] - reference[:, 3:5]).T) > OWN_CELL * case["pitch"]
    return bool(1 - astray.mean() >= case.get("share", 0.98))


def real_arrays(bench: Bench) -> None:
    verdicts = defaultdict(list)
    for case in bench.cases("arrays"):
        image = read_image(bench.data / case["image"])
        reference = np.genfromtxt(bench.data / case["reference"], delimiter=",", skip_header=1)
        grids = grid_of(image, blocks=case["blocks"], spots=case["spots"]), grid_of(image)
        verdicts[case["source"]].append([agrees(grid, case, reference) for grid in grids])
    rows = []
    for source, pairs in verdicts.items():
        told, blind = np.sum(pairs, axis=0)
        rows.append(
            {"source": source, "images": len(pairs), "counts given": told, "no parameter": blind}
        )
    if rows:
        bench.table("Grids that agree with another program's (real)", rows)


def run(bench: Bench) -> None:
    time_methods(bench)
    compare_methods(bench)
    real_cdna(bench)
    real_arrays(bench)
