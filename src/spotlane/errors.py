"""The errors that spotlane raises on purpose. Each message says what to do next."""


class SpotlaneError(Exception):
    """The base of every error that spotlane raises on purpose."""

    exit_status = 1


class InputError(SpotlaneError):
    """A file, folder or option cannot be used, or makes no sense."""

    exit_status = 2


class AnalysisError(SpotlaneError):
    """The image was read, but holds no grid, lane, bead or match that can be trusted."""

    exit_status = 3
