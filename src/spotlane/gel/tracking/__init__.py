"""Band centres in, lanes out. `tracker` is the entry; each other module is one of its steps.

Inside this package a peak is a band's centre (x, t): x in well spacings, and t the share of the run
from 0 at the first scan to 1 at the last. Errors are in natural-log units of probability.
"""
