from .finding import find_bench_lanes as find_bench_lanes
from .preparation import prepare_bench as prepare_bench
from .preparation import turn_upright as turn_upright
