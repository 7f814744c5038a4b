"""Find and measure one block with magnify: `image` (C, H, W), `shape`, `pitch` and `diameter`."""

import sys
import time

import magnify
import numpy as np
import xarray as xr

given = np.load(sys.argv[1])
pitch, diameter = float(given["pitch"]), float(given["diameter"])
image = xr.DataArray(given["image"], dims=("channel", "y", "x"))
image = image.assign_coords(channel=[str(c + 1) for c in range(len(image))])


def measure():
    chip = magnify.microfluidic_chip(
        image,
        shape=tuple(given["shape"].tolist()),
        overlap=0,
        row_dist=pitch,
        col_dist=pitch,
        min_button_diameter=round(0.7 * diameter),
        max_button_diameter=round(1.3 * diameter),
        chamber_diameter=round(pitch),
    )
    chip = chip.transpose("mark_row", "mark_col", "channel", ...)
    roi, spot, ground = (chip[name].to_numpy() for name in ("roi", "fg", "bg"))
    mean = np.nanmean(np.where(spot[:, :, None], roi, np.nan), axis=(3, 4))
    return mean - np.nanmedian(np.where(ground[:, :, None], roi, np.nan), axis=(3, 4))


measure()  # compiles
start = time.perf_counter()
signal = measure()
np.savez(sys.argv[2], signal=signal.reshape(-1, len(image)), seconds=time.perf_counter() - start)
