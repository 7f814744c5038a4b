"""Match with matchpoint's geometric hashing: `reference_<k>` and `query_<k>` for each of `trials`.

It does not try mirror images and needs the size of a tuple in each pattern, so it is given queries
that are unmirrored and at the reference's scale. It answers with the queries' new positions.
"""

import sys
import time

import numpy as np
from matchpoint.geometric_hashing import GeometricHashTable

given, answers = np.load(sys.argv[1]), {}
reach = 2.5 * float(given["spacing"])
for trial in range(int(given["trials"])):
    reference, query = given[f"reference_{trial}"], given[f"query_{trial}"]
    (left, top), (right, bottom) = query.min(0), query.max(0)
    view = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    start = time.perf_counter()
    table = GeometricHashTable(
        [reference], view, maximum_distance_source=reach, maximum_distance_destination=reach
    )
    found = table.query(query, alpha=0.5, sigma=1, K_threshold=1e9)
    answers[f"seconds_{trial}"] = time.perf_counter() - start
    answers[f"placed_{trial}"] = np.full(query.shape, np.nan) if found is None else found(query)
np.savez(sys.argv[2], **answers)
