"""The largest inputs that spotlane takes. Each lies well above what labs bring."""

from spotlane.errors import InputError

# Over all channels. A whole 25 x 75 mm slide at 2.5 um in two colours has 600 million.
MAX_PIXELS = 1_000_000_000
# Scanners and sequencers have up to five dyes; more planes than this are a movie or a z stack.
MAX_CHANNELS = 8
# The GPR of a million-feature array takes about 300 MB.
MAX_TABLE_BYTES = 500_000_000
MAX_TABLE_CELLS = 100_000_000
# The densest printed slides have a million features.
MAX_POSITIONS = 2_000_000
# A large screen fills a hundred plates of 384 wells.
MAX_SAMPLES = 100_000
# In one well or one map. The densest commercial bead arrays hold about a million.
MAX_BEADS = 5_000_000
# Pictures in one deposition series.
MAX_BATCHES = 10_000
# The densest size standards have about 70 fragments, and the widest combs 96 or 192 wells.
MAX_LADDER_RUNGS = 150
MAX_LANES = 2_000
# Across one gel, margins included. Sequencers have up to 96 wells, and a few slab gels 384.
MAX_WELLS = 500
# On one gel. That many wells with 2,000 bases read in each hold a million.
MAX_BANDS = 2_000_000


def check_limit(amount: int, limit: int, what: str, advice: str) -> None:
    """Refuse an input that has more than `limit` of `what`, such as "pixels in scan.tif"."""
    if amount > limit:
        raise InputError(f"There are {amount:,} {what}, and the limit is {limit:,}. {advice}")
