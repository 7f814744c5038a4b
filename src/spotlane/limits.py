"""The largest inputs that spotlane takes. Each lies well above what labs bring."""

from spotlane.errors import InputError

# Over all channels. A whole 25 x 75 mm slide at 2.5 um in two colours has 600 million.
MAX_PIXELS = 1_000_000_000
# Scanners and sequencers have up to five dyes; more planes than this are a movie or a z stack.
MAX_CHANNELS = 8
# The GPR of a million-feature array takes about 300 MB.
MAX_TABLE_BYTES = 500_000_000
MAX_TABLE_CELLS = 100_000_000


def check_limit(amount: int, limit: int, what: str, advice: str) -> None:
    """Refuse an input that has more than `limit` of `what`, such as "pixels in scan.tif"."""
    if amount > limit:
        raise InputError(f"There are {amount:,} {what}, and the limit is {limit:,}. {advice}")
