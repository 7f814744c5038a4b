"""Place lanes with gelpy, which must be told their number: run_gelpy.py IN.npz OUT.npz."""

import sys
import time

import numpy as np
from gelpy.core.image_io import load_image
from gelpy.core.lanes import detect_lane_centers

given, answers, seconds = np.load(sys.argv[1]), {}, []
for n, (path, count) in enumerate(zip(given["paths"], given["counts"], strict=True)):
    start = time.perf_counter()
    answers[f"centres_{n}"] = detect_lane_centers(load_image(str(path)), int(count)).centers
    seconds.append(time.perf_counter() - start)
np.savez(sys.argv[2], seconds=seconds, **answers)
