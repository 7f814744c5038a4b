"""The peak image, and what its rows say of the distance between wells: the space map."""

from dataclasses import dataclass

import cv2
import numpy as np

from spotlane.arrays import Floats, Mask
from spotlane.imaging.robust import MAD_TO_SIGMA

# Narrower lanes cannot be told apart in an image.
MIN_SPACING = 2.5
# Rows of the peak image. Thin rows suit bending lanes and thick ones few peaks, so each is tried.
COMPRESSIONS = (128, 32, 8, 2)
MAX_COLUMNS = 4096
# Of the pairs about one spacing apart: their mean cosine with the comb, and its z-score.
MIN_COHERENCE = 0.2
# A faint pile counts only if it is about the highest, and a clear one unless another dwarfs it.
FAINT_Z, CLEAR_Z, CERTAIN_Z = 3.0, 4.5, 6.0
# Pairs up to this many wells apart sharpen the estimate; beyond, uneven spacing blurs them.
SHARPENING_TEETH = 8
# The space map's cells, and their smoothing, are this many wells wide.
MAP_CELL = 6.0
MAP_ROWS = 16
# A longer gap, in wells, says nothing of the spacing: its count of wells is itself in doubt.
SHORT_GAP = 3


def peak_image(peaks: Floats, width: float, shape: tuple[int, int]) -> Mask:
    """A binary image of `shape`, set where a peak (x in 0..width, t in 0..1) falls."""
    cells = (peaks[:, ::-1] / [1, width] * shape).astype(np.intp)
    image = np.zeros(shape, np.bool_)
    image[tuple(cells.clip(0, np.subtract(shape, 1)).T)] = True
    return image


def thin_peaks(peaks: Floats, rows: int) -> Floats:
    """One peak from each cell of a peak image that has `rows` rows and a column per well.

    A sequencing lane has hundreds of bands, far more than its shape needs. Cells that are nearly
    empty beside the others are dropped, or strays would gain in weight. Peaks keep their order.
    """
    column = np.floor(peaks[:, 0] - peaks[:, 0].min())
    cells = column * (rows + 1) + np.floor(peaks[:, 1] * rows)
    _, first, counts = np.unique(cells, return_index=True, return_counts=True)
    return peaks[np.sort(first[counts > np.median(counts) / 4])]


def well_spacing(peaks: Floats, least: float = MIN_SPACING) -> float | None:
    """The usual distance between neighbouring wells, for peaks (x in pixels, t), or None.

    It is the shortest distance at which the peaks of one row of the peak image pile up. Multiples
    of it pile up too, and so does the distance between two groups of lanes.
    """
    peaks = peaks - [peaks[:, 0].min(), 0]
    width = peaks[:, 0].max() + 1
    if width <= least:
        return None
    columns = min(MAX_COLUMNS, int(4 * width))
    spacings = np.exp(np.arange(np.log(least), np.log(1.2 * width), 0.02))
    distances = np.arange(columns) * (width / columns)
    turns = distances / spacings[:, None]
    near = (abs(turns - 1) < 0.5).astype(np.float64)
    tooth = near * np.cos(2 * np.pi * turns)

    z = np.zeros(len(spacings))
    images = (peak_image(peaks, width, (rows, columns)) for rows in COMPRESSIONS)
    counts = [_pair_counts(image, columns / width) for image in images]
    for pairs in counts:
        piled, count = (tooth * pairs).sum(1), np.maximum((near * pairs).sum(1), 1)
        z = np.maximum(z, np.where(piled > MIN_COHERENCE * count, piled / np.sqrt(count / 2), 0))
    clear = z >= max(FAINT_Z, min(CLEAR_Z, 0.8 * z.max()), min(CERTAIN_Z, 0.2 * z.max()))
    if not clear.any():
        return None
    shortest = spacings[clear][0]
    # The shortest is on a pile's flank, with the summit a little beyond it.
    rough = spacings[np.argmax(z * (spacings < 1.35 * shortest))]
    return _sharpen(rough, distances, counts)


def spacing_from_scatter(peaks: Floats, width: int) -> float | None:
    """A rough spacing for a gel of one or two lanes, from peaks (x in pixels, t) sorted by t.

    Many peaks there follow one of their own lane, a small part of a spacing to the side. None if
    they follow each other no more closely than peaks scattered over the image's `width` would.
    """
    # Peaks scatter about their lane by a twentieth of a spacing or so.
    spacing = 20 * float(np.quantile(abs(np.diff(peaks[:, 0])), 0.25))
    return max(spacing, 2 * MIN_SPACING) if spacing < width / 2 else None


def _sharpen(rough: float, distances: Floats, counts: list[Floats]) -> float:
    """The spacing near `rough` whose multiples best match the distances between peaks."""
    spacings = rough * np.exp(np.linspace(-0.15, 0.15, 151))
    near = (distances > rough / 2) & (distances < (SHARPENING_TEETH + 0.5) * rough)
    pairs = sum(each[near] / np.sqrt(each[near].sum() + 1) for each in counts)
    match = (np.cos(2 * np.pi * distances[near] / spacings[:, None]) * pairs).sum(1)
    return float(spacings[match.argmax()])


def _pair_counts(image: Mask, pixel: float) -> Floats:
    """How many pairs of peaks in one row lie 0, 1, 2, ... columns apart.

    Each peak is spread over a `pixel`, in columns. Centres that were rounded to whole pixels would
    otherwise pile up like a very fine comb.
    """
    size = cv2.getOptimalDFTSize(2 * image.shape[1])
    power = (abs(np.fft.rfft(image, size)) ** 2).sum(0)
    power *= np.sinc(np.fft.rfftfreq(size) * pixel) ** 2
    return np.maximum(np.fft.irfft(power, size)[: image.shape[1]], 0)


@dataclass(frozen=True)
class SpaceMap:
    """The distance from a lane to the next well's, loaded or not, anywhere on the gel.

    Attributes:
        distance: (MAP_ROWS, columns) in units of the usual spacing.
        left: The x of the first column's left edge.
        scatter: How far a peak typically lies from its place on the comb.
    """

    distance: Floats
    left: float
    scatter: float

    def at(self, x: Floats, t: Floats) -> Floats:
        """The expected distance at each point."""
        column = ((x - self.left) / MAP_CELL).astype(np.intp).clip(0, self.distance.shape[1] - 1)
        row = (t * MAP_ROWS).astype(np.intp).clip(0, MAP_ROWS - 1)
        return np.asarray(self.distance[row, column])


def space_map(peaks: Floats) -> SpaceMap:
    """Average the distances between consecutive peaks in each row of the peak image."""
    row = np.floor(peaks[:, 1] * COMPRESSIONS[0])
    order = np.lexsort((peaks[:, 0], row))
    x, t = peaks[order].T
    gap = np.diff(x)
    wells = gap.round()
    usable = (np.diff(row[order]) == 0) & (wells >= 1) & (wells <= SHORT_GAP)
    gap, wells, middle, t = gap[usable], wells[usable], (x[1:] - gap / 2)[usable], t[1:][usable]

    columns = int(np.ptp(x) / MAP_CELL) + 1
    extent = [(0, 1), (x.min(), x.min() + columns * MAP_CELL)]

    def local_sum(values: Floats) -> Floats:
        cells = np.histogram2d(t, middle, (MAP_ROWS, columns), extent, weights=values)[0]
        return np.asarray(cv2.GaussianBlur(cells.astype(np.float64), (0, 0), 1.0), np.float64)

    # Where there are few pairs, one imagined pair at the usual spacing takes over.
    distance = (local_sum(gap) + 1) / (local_sum(wells) + 1)
    miss = gap - wells * SpaceMap(distance, x.min(), 0.0).at(middle, t)
    # Few pairs lie far apart in time, and say more of the lanes' slant than of the peaks' scatter.
    scatter = MAD_TO_SIGMA * np.median(abs(miss)) / np.sqrt(2) if len(miss) >= 100 else 0.0
    return SpaceMap(distance, float(x.min()), float(scatter))
