"""What an edit changed in an outline. A moved block alters a few of a slide's megabytes of rows.

`static/difference.js` puts the new outline together from the old one and this.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def difference(before: Any, after: Any) -> Any:
    """`after`, with marks in place of the lists and the stretches of arrays that are unchanged."""
    if isinstance(before, dict) and isinstance(after, dict):
        return {key: difference(before.get(key), part) for key, part in after.items()}
    if isinstance(before, np.ndarray) and isinstance(after, np.ndarray):
        alike = (before.dtype, before.size) == (after.dtype, after.size)
        return _changed_stretch(before.ravel(), after.ravel()) if alike else after
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after) > 0:
        if isinstance(after[0], dict):
            return list(map(difference, before, after))
        if isinstance(after[0], str) and before == after:
            return {"$same": True}
    return after


def _changed_stretch(before: NDArray[Any], after: NDArray[Any]) -> dict[str, Any]:
    bits = f"u{after.itemsize}"  # so that NaN equals NaN
    changed = np.flatnonzero(before.view(bits) != after.view(bits))
    if changed.size == 0:
        return {"$same": True}
    return {"$from": int(changed[0]), "stretch": after[changed[0] : changed[-1] + 1]}
