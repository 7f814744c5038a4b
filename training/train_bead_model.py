"""Train the bead models that ship with spotlane, on simulated pictures alone.

    python training/train_bead_model.py rings     # the default detector's two networks
    python training/train_bead_model.py ghosh     # the SVM of the paper's detector

Each takes a few minutes at most, and replaces its file in src/spotlane/beads/detection.
"""

import argparse
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from scipy.spatial import KDTree

from spotlane import beads, simulate
from spotlane.beads.detection.company import company_features
from spotlane.beads.detection.convergence import Pyramid, view_at
from spotlane.beads.detection.detector import described_candidates
from spotlane.beads.detection.impulses import repair_impulses
from spotlane.beads.detection.network import NETWORKS_FILE, Network, Networks, probability
from spotlane.beads.detection.regions import FEATURES
from spotlane.beads.detection.rings import ring_candidates
from spotlane.beads.detection.survey import BeadKind, judge_alone, ladder, survey
from spotlane.beads.detection.svm import SHIPPED_SVM_FILE
from spotlane.beads.settings import DetectionSettings

PACKAGE = Path(__file__).parents[1] / "src" / "spotlane" / "beads" / "detection"
# So that a crowded picture does not outweigh a sparse one.
ROWS_PER_PICTURE = 160


@dataclass(frozen=True)
class Picture:
    """A simulated plane and its beads. `core` is the share of a radius that has polarity `sign`."""

    plane: np.ndarray
    xy: np.ndarray
    radius: np.ndarray
    sign: int
    core: float


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_optics(rng, radius, level, area):
    """A microscope from the whole range that labs use, and some way beyond."""
    look = rng.choice(["bright", "dark", "ring"], p=[0.75, 0.1, 0.15]) if radius > 3 else "bright"
    noise = level / log_uniform(rng, 4, 80)
    background = level * (log_uniform(rng, 0.01, 2) if look == "bright" else rng.uniform(1.1, 4))
    shot_share = rng.uniform(0.05, 0.95)
    per_area = 1e6 / area
    return {
        "look": look,
        "dome": rng.random(),
        "rim": rng.uniform(0.12, 0.7),
        "focus": rng.choice([0, rng.uniform(-0.4, 2.5)]),
        "stretch": 1 + rng.choice([0, 0.15]) * rng.random(),
        "blur": max(
            rng.uniform(0.5, 1.1), radius * rng.uniform(0, 0.12 if look == "ring" else 0.3)
        ),
        "defocus": rng.choice([0, 0.9]) * rng.random(),
        "halo": log_uniform(rng, 0.003, 0.3),
        "background": background,
        "mottle": rng.uniform(0, 0.2) * min(1, level / background),
        "vignette": rng.uniform(0, 0.4),
        "dust": per_area * rng.choice([0, 1, 1, 1]) * log_uniform(rng, 3, 70),
        "fibres": per_area * rng.choice([0, 1]) * log_uniform(rng, 0.5, 4),
        "dirt_size": rng.uniform(0.2, 0.9) if radius > 2.5 else rng.uniform(1.5, 6),
        "dirt_level": log_uniform(rng, 0.25, 2),
        "gain": shot_share * noise**2 / (background + level / 2),
        "read_noise": noise * (1 - shot_share) ** 0.5 * rng.random(),
        "bits": 16,
    }


def random_beads(rng, radius, side, enlarged):
    """Centres of lone beads, rafts and now and then a second layer; some lie beyond the edge."""
    if rng.random() < 0.12:
        return np.empty((0, 2))
    margin = int(2 * radius)
    shape = (side + 2 * margin,) * 2
    if radius * enlarged > 2.5 and rng.random() < 0.05:  # a hexagonal array, nearly full
        row, column = np.indices((side, side)).reshape(2, -1) - side // 2
        sites = (column + row * np.exp(1j * np.pi / 3)) * radius * rng.uniform(2, 2.8)
        sites = sites[abs(sites) < 0.75 * side] * np.exp(1j * rng.uniform(0, np.pi))
        sites = sites[rng.random(len(sites)) < rng.uniform(0.6, 1.1)]
        return np.c_[sites.real, sites.imag] + side / 2
    clumped = rng.random() < (0.7 if enlarged > 1 else 0.35)
    cover = log_uniform(rng, 0.06, 0.45) if clumped else log_uniform(rng, 0.01, 0.3)
    count = round(cover * shape[0] ** 2 / (np.pi * max(radius, 2.5 / enlarged) ** 2))
    if not clumped:
        return (
            simulate.scatter_beads(rng, count, shape, radius, microwells=rng.random() < 0.1)
            - margin
        )
    packed = radius * rng.uniform(0.88, 1.02)  # beads at different heights seem to overlap
    xy = simulate.scatter_beads(rng, count, shape, packed, clumping=1 - log_uniform(rng, 0.02, 0.5))
    late = simulate.scatter_beads(rng, 1 + int(count * rng.uniform(0, 0.3)), shape, radius)
    closest = radius * rng.choice([1.0, 2.0])
    return np.r_[xy, late[KDTree(xy).query(late)[0] > closest]] - margin


def pure_noise(rng):
    """A blank of a few photons, or of noise as smooth as beads of any size."""
    side = int(rng.integers(64, 400))
    plane = rng.poisson(log_uniform(rng, 0.01, 30), (side, side)).astype(np.float32)
    if plane.mean() > 2:
        plane = cv2.GaussianBlur(plane, (0, 0), log_uniform(rng, 0.5, 12))
    return Picture(repair_impulses(plane), np.empty((0, 2)), np.empty(0), 1, 1.0)


def random_picture(seed):
    rng = np.random.default_rng(seed)
    if rng.random() < 0.03:
        return pure_noise(rng)
    # Some pictures were enlarged in software, which makes their noise as smooth as a small bead.
    enlarged = rng.choice([1, 2, 3, 4], p=[0.72, 0.07, 0.08, 0.13])
    radius = log_uniform(rng, 1.3, 2.6) if enlarged > 1 else log_uniform(rng, 1.8, 12)
    if enlarged == 1 and rng.random() < 0.12:  # smaller than the lens resolves
        radius = rng.uniform(0.8, 1.8)
    side = int(max(radius, 3 / enlarged) * rng.uniform(20, 55))
    xy = random_beads(rng, radius, side, enlarged)

    level_range = rng.choice([rng.uniform(1.05, 1.8), log_uniform(rng, 1.8, 150)], p=[0.65, 0.35])
    level = 1000 / level_range**0.5
    optics = random_optics(rng, radius, level, side**2)
    if optics["look"] != "bright":
        level_range = min(level_range, 1.5)
    if enlarged > 1:
        optics |= {"blur": rng.uniform(0.3, 0.8), "defocus": 0, "dirt_size": rng.uniform(0.1, 0.4)}
        optics["dirt_level"] *= 0.3
    elif radius < 2.5:
        optics["dust"] *= 0.2
        optics["blur"] = rng.uniform(0.7, 1.8) if radius < 1.8 else optics["blur"]
    size_spread = rng.choice([rng.uniform(0.01, 0.08), rng.uniform(0.08, 0.2)], p=[0.75, 0.25])
    radii = radius * rng.lognormal(0, size_spread, len(xy))
    if radius > 4 and rng.random() < 0.1:  # beads of two sizes
        radii[rng.random(len(xy)) < rng.uniform(0.2, 0.8)] *= rng.uniform(0.45, 0.85)
    levels = level * level_range ** rng.random(len(xy))
    if not len(xy):  # one bead far out of sight sets the dirt's size and level
        xy, radii, levels = np.full((1, 2), -99.0), np.array([radius]), np.array([level])
    image = simulate.Microscope(**optics).photograph(rng, (side, side), xy, radii, levels)

    plane = mistreat(rng, image.astype(np.float32), optics["background"], level, radius)
    plane = cv2.resize(plane, None, fx=enlarged, fy=enlarged, interpolation=cv2.INTER_CUBIC)
    # A thin rim is found by the bright disc inside it; a thick one is a dark bead with a glint.
    hollow = optics["look"] == "ring" and optics["rim"] < 0.55
    sign = 1 if hollow or optics["look"] == "bright" else -1
    # No bead looks smaller than the lens's blur.
    apparent = (radii**4 + (1.5 * optics["blur"] + 0.5 * optics["defocus"]) ** 4) ** 0.25
    inside = ((xy > -0.5) & (xy < side - 0.5)).all(1)
    return Picture(
        repair_impulses(plane),
        (xy[inside] + 0.5) * enlarged - 0.5,
        apparent[inside] * enlarged,
        sign,
        1 - optics["rim"] if hollow else 1.0,
    )


def grain(rng, like, size):
    """Noise of unit deviation that is smooth over about `size` pixels."""
    noise = cv2.GaussianBlur(rng.standard_normal(like.shape, np.float32), (0, 0), max(0.6, size))
    return noise / noise.std()


def mistreat(rng, plane, background, level, radius):
    """What happens to pictures besides: texture, ramps, clipping, gamma, impulses and JPEG."""
    if rng.random() < 0.1:  # porous or unevenly coated beads
        plane = plane + (plane - background) * rng.uniform(0, 0.12) * grain(
            rng, plane, 0.3 * radius
        )
    if rng.random() < 0.08:  # a camera that sharpens
        plane = plane + rng.uniform(0.3, 1.5) * (plane - cv2.GaussianBlur(plane, (0, 0), 1.5))
    if rng.random() < 0.25:
        texture = grain(rng, plane, radius * log_uniform(rng, 0.15, 1.5))
        plane = plane + texture * level * log_uniform(rng, 0.02, 0.15)
    plane = np.maximum(plane, 0)
    if rng.random() < 0.1:  # a camera that smooths its own noise
        plane = cv2.GaussianBlur(plane, (0, 0), rng.uniform(0.4, max(0.6, 0.2 * radius)))
    if rng.random() < 0.25:
        plane += np.linspace(0, rng.uniform(0, 2) * level, len(plane), dtype=np.float32)
    if rng.random() < 0.1:
        plane = np.minimum(plane, background + rng.uniform(0.5, 1) * (plane.max() - background))
    if rng.random() < 0.15:
        plane = plane ** rng.uniform(0.45, 0.8)
    if rng.random() < 0.15:
        salt = np.quantile(plane, rng.uniform(0.9, 1)) if rng.random() < 0.7 else None
        hit = rng.random(plane.shape) < log_uniform(rng, 0.005, 0.15 if salt else 0.03)
        plane[hit] = salt or rng.uniform(0, plane.max(), hit.sum())
    elif rng.random() < 0.12:
        grey = cv2.normalize(plane, None, 0, rng.uniform(100, 255), cv2.NORM_MINMAX, cv2.CV_8U)
        packed = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 96))])
        plane = cv2.imdecode(packed[1], cv2.IMREAD_GRAYSCALE)
    return plane.astype(np.float32)


def truth_of(picture, candidates):
    """Per candidate: how well it sits on a bead (0 to 1), the log of the core's radius over the
    radius looked for, and the log of the bead's radius over its core's."""
    if candidates.sign != picture.sign or not len(picture.xy):
        return np.zeros((3, len(candidates.xy)))
    distance, nearest = KDTree(picture.xy).query(candidates.xy)
    core = picture.core * picture.radius[nearest]
    seated = np.clip((0.8 - distance / core) / 0.25, 0, 1)
    return seated, np.log(core / candidates.radius), np.full(len(core), -np.log(picture.core))


def alone_rows(seed):
    """Inputs and targets of the first network, from every rung of one picture's ladder."""
    picture, inputs, targets = random_picture(seed), [], []
    for candidates in ladder(picture.plane):
        seated, size, outside = truth_of(picture, candidates)
        bead = seated * np.clip((0.45 - abs(size)) / 0.2, 0, 1)
        inputs.append(candidates.features)
        targets.append(np.c_[bead, size, outside, outside > 0])
    return thinned(seed, np.concatenate(inputs), np.concatenate(targets), 2 * ROWS_PER_PICTURE)


def company_rows(seed, alone):
    """Inputs and targets of the second network, at the size that the survey really picks."""
    picture = random_picture(seed)
    kind = survey(picture.plane, alone, DetectionSettings())
    core, sign = kind.core, kind.core_sign
    if len(picture.xy):
        true_cores = picture.core * picture.radius
        if sign != picture.sign or np.mean(abs(np.log(core / true_cores)) < 0.3) < 0.2:
            core, sign = np.median(true_cores), picture.sign
    candidates = ring_candidates(view_at(Pyramid(picture.plane), core), sign)
    if not len(candidates.xy):
        return None
    inputs = company_features(candidates, judge_alone(candidates, alone))
    bead = truth_of(picture, candidates)[0]
    if len(picture.xy):  # a bead counts once, for the candidate that is nearest to it
        bead *= np.isin(np.arange(len(bead)), KDTree(candidates.xy).query(picture.xy)[1])
    return thinned(seed, inputs, bead[:, None], ROWS_PER_PICTURE)


def thinned(seed, inputs, targets, count):
    rows = np.random.default_rng(seed).permutation(len(inputs))[:count]
    return inputs[rows], targets[rows].astype(np.float32)


def loss_gradient(outputs, targets):
    """Cross-entropy for the first and fourth outputs, absolute-like error for the sizes between.
    Only beads have a size and a shape."""
    gradient = probability(outputs) - targets
    gradient[:, 1:3] = np.clip(10 * (outputs[:, 1:3] - targets[:, 1:3]), -1, 1)
    gradient[:, 1:] *= targets[:, :1]
    return gradient / len(outputs)


def fit(rows, hidden, epochs, batch=512):
    """Train a network by AdamW with a cosine schedule."""
    inputs, targets = (np.concatenate(part) for part in zip(*filter(None, rows), strict=True))
    print(f"Fitting {len(inputs):,} candidates, {targets[:, 0].mean():.0%} of them beads")
    mean, scale = inputs.mean(0, dtype=float), inputs.std(0, dtype=float) + 1e-6
    inputs -= mean
    inputs /= scale
    rng = np.random.default_rng(0)
    layers = [
        np.r_[rng.normal(0, before**-0.5, (before, after)), np.zeros((1, after))].astype("f4")
        for before, after in pairwise([inputs.shape[1], *hidden, targets.shape[1]])
    ]
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    steps = epochs * len(inputs) // batch
    for step in range(steps):
        chosen = rng.integers(len(inputs), size=batch)
        values = [inputs[chosen]]
        for layer in layers[:-1]:
            values.append(np.maximum(values[-1] @ layer[:-1] + layer[-1], 0))
        error = loss_gradient(values[-1] @ layers[-1][:-1] + layers[-1][-1], targets[chosen])
        rate = float(1.5e-3 * min(1, step / 500) * (1 + np.cos(np.pi * step / steps)))
        for layer, (first, second), value in reversed(
            list(zip(layers, moments, values, strict=True))
        ):
            gradient = np.vstack([value.T @ error, error.sum(0)]) + 1e-12  # no slow denormals
            error = (error @ layer[:-1].T) * (value > 0)
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            layer -= rate * (first / (np.sqrt(second) + 1e-7) + 0.1 * layer)
    # The first layer takes over the standardisation.
    weights = layers[0][:-1] / scale[:, None]
    layers[0] = np.vstack([weights, layers[0][-1] - mean @ weights]).astype(np.float32)
    return Network(tuple(layers))


def train_ghosh(pictures):
    """Label the paper's candidates from the truth, on wells like those that the paper shows."""
    tables = []
    for n in range(pictures // 40):
        rng = np.random.default_rng([2, n])
        radius = log_uniform(rng, 2.5, 12)
        side = int(60 * radius)
        optics = random_optics(rng, radius, 1000, side**2) | {"look": "bright"}
        count, level_range = int(rng.integers(30, 120)), rng.choice([1.2, 1.5, 10])
        field = simulate.bead_field(
            n,
            beads=count,
            shape=(side, side),
            radius=radius,
            level=1000,
            level_range=level_range,
            **optics,
        )
        plane = repair_impulses(
            mistreat(rng, field.image.astype(np.float32), optics["background"], 1000, radius)
        )
        xy, _, features = described_candidates(plane, BeadKind(radius, 1, radius, False), "ghosh")
        bead = KDTree(field.xy).query(xy)[0] < 0.5 * radius
        tables.append(pl.DataFrame(features, FEATURES, orient="row").with_columns(label=bead))
    training = beads.train(tables, folds=3)
    print(training.scores)
    (PACKAGE / SHIPPED_SVM_FILE).write_text(training.model.to_json(), encoding="utf-8")


def train_rings(pictures):
    alone = fit([alone_rows([0, n]) for n in range(pictures)], (96, 64), epochs=20)
    rows = [company_rows([1, n], alone) for n in range(2 * pictures)]
    networks = Networks(alone, fit(rows, (96, 64), epochs=20))
    np.savez(PACKAGE / NETWORKS_FILE, **networks.arrays())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("detector", choices=["rings", "ghosh"])
    parser.add_argument("--pictures", type=int, default=3000, help="fewer make a quick trial")
    arguments = parser.parse_args()
    {"rings": train_rings, "ghosh": train_ghosh}[arguments.detector](arguments.pictures)
