"""`python -m spotlane`, for where the command is not on the PATH."""

import sys

from spotlane.cli import main

if __name__ == "__main__":
    sys.exit(main())
