"""From the words on the command line to an exit status."""

import os
from collections.abc import Sequence

from cyclopts import CycloptsError

from spotlane.cli.commands import app
from spotlane.cli.terminal import say
from spotlane.errors import InputError, SpotlaneError

DEBUG_VARIABLE = "SPOTLANE_DEBUG"
INTERRUPTED = 130  # 128 + SIGINT, as shells report it


def main(words: Sequence[str] | None = None) -> int:
    """Run a command. Whatever goes wrong is said in a sentence or two, without a traceback."""
    # spotlane's matrices are small. BLAS threads would only spin on the cores that it works on.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(words, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        say(f"Error: {error} Add --help to see the options.")
        return InputError.exit_status
    except SpotlaneError as error:
        say(f"Error: {error}")
        return error.exit_status
    except KeyboardInterrupt:
        say("Interrupted. Results that were finished are whole.")
        return INTERRUPTED
    except MemoryError:
        say("Error: Out of memory. Close other programs, crop the image, or use a larger computer.")
        return SpotlaneError.exit_status
    except Exception as error:
        if os.environ.get(DEBUG_VARIABLE):
            raise
        say(
            f"Error: This is a fault in spotlane ({error!r:.200}). "
            f"Please report it with what the command prints under {DEBUG_VARIABLE}=1."
        )
        return SpotlaneError.exit_status
    return 0
