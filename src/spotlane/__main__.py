"""`python -m spotlane`, for where the command is not on the PATH."""

from spotlane.cli import launch

if __name__ == "__main__":
    launch()
