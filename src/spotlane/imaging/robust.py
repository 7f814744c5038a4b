"""Statistics that a minority of wild values cannot move."""

# The standard deviation of normal noise over its median absolute deviation.
MAD_TO_SIGMA = 1.4826
