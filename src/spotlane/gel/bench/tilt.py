"""How far a gel leans, and whether its lanes came out better after it was turned."""

import cv2
import numpy as np

from spotlane.gel.bench.straightening import Tier
from spotlane.gel.bench.window import Window


def tilt_of(window: Window, tiers: list[Tier]) -> float:
    """The further clockwise turn, in degrees, that would set the main tier upright.

    The warp can miss a steep tilt where lanes hold few bands. The bands' own slope shows it then,
    so the larger of the two counts.
    """
    main = max(tiers, key=lambda tier: tier.ridges.weight.sum())
    x_step, y_step = np.hypot(*window.to_image[:2, :2])
    of_lanes = np.arctan(main.warp.slope * x_step / y_step)

    centre = main.maps.centre.repeat(2, axis=0).repeat(2, axis=1)
    grey = cv2.GaussianBlur(window.grey, (0, 0), 1.0)[2 * main.top :][: len(centre)]
    dy, dx = (
        change / step for change, step in zip(np.gradient(grey), (y_step, x_step), strict=True)
    )
    weight = centre**4  # the middles of bands, away from their ends
    of_bands = np.arctan2((weight * dx * dy).sum(), (weight * dy * dy).sum())
    return float(np.degrees(max(of_lanes, of_bands, key=abs)))


def fit_of(tiers: list[Tier]) -> float:
    """From 0 to 1: how closely the ridges keep to the loaded lanes."""
    close = total = 0.0
    for tier in tiers:
        ridges, lanes = tier.ridges, tier.candidates.places[tier.loaded]
        away = abs(tier.warp.place(ridges.x, ridges.y)[:, None] - lanes).min(axis=1) / tier.pitch
        close += float(ridges.weight @ np.exp(-((away / 0.1) ** 2)))
        total += float(ridges.weight.sum())
    return close / total if total else 0.0
