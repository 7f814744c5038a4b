"""From the words on the command line to an exit status."""

import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import CycloptsError

from spotlane.cli.commands import app
from spotlane.cli.terminal import say
from spotlane.errors import InputError, SpotlaneError

DEBUG_VARIABLE = "SPOTLANE_DEBUG"
INTERRUPTED = 130  # 128 + SIGINT, as shells report it
# Importing the numerics makes very many objects and no garbage. Searching them every 700, and
# once more at exit, takes a quarter of a short run.
OBJECTS_BETWEEN_COLLECTIONS = 100_000


def launch() -> NoReturn:
    """Run the command line as the whole process."""
    # spotlane's matrices are small. BLAS threads would only spin on the cores that it works on.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(words: Sequence[str] | None = None) -> int:
    """Run a command. Whatever goes wrong is said in a sentence or two, without a traceback."""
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
