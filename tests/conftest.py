from hypothesis import HealthCheck, settings

# Seeded, and never failing on time: the first call of a kernel compiles it.
settings.register_profile(
    "spotlane",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("spotlane")
