"""The `spotlane` command. Nothing here imports the numerics until a command runs."""

from spotlane.cli.entry import launch, main

__all__ = ["launch", "main"]
