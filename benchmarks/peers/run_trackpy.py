"""Locate beads with trackpy: `images` (n, H, W), for each of `diameters` and `separations`."""

import sys
import time

import numpy as np
import trackpy

given, answers = np.load(sys.argv[1]), {}
images = given["images"]
trackpy.locate(images[0], int(given["diameters"][0]))  # compiles
settings = zip(given["diameters"].tolist(), given["separations"].tolist(), strict=True)
for trial, (diameter, separation) in enumerate(settings):
    start = time.perf_counter()
    # Its margin would lose the beads at the edge.
    padded = np.pad(images, [(0, 0), (diameter, diameter), (diameter, diameter)], mode="edge")
    found = [trackpy.locate(image, diameter, separation=separation) for image in padded]
    answers[f"seconds_{trial}"] = time.perf_counter() - start
    answers[f"found_{trial}"] = np.concatenate(
        [
            np.column_stack([np.full(len(t), n), t["x"] - diameter, t["y"] - diameter, t["mass"]])
            for n, t in enumerate(found)
        ]
    )
np.savez(sys.argv[2], **answers)
