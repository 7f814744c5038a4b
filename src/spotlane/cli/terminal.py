"""Progress and messages, on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from spotlane.progress import log

# More warnings than this are left to the report.
MOST_WARNINGS = 5


def say(message: str) -> None:
    """Print a line. Control characters from users' files never reach the terminal."""
    print("".join(c if c.isprintable() else " " for c in message), file=sys.stderr)


def summarise(record: Mapping[str, Any], folder: Path) -> None:
    """Print a finished run's summary, its warnings, and where its report is."""
    for line in record["summary"]:
        say(line)
    for warning in record["warnings"][:MOST_WARNINGS]:
        say(f"Warning: {warning}")
    if (more := len(record["warnings"]) - MOST_WARNINGS) > 0:
        say(f"The report lists {more} more warning(s).")
    say(f"Report: {folder / 'report.html'}")


@contextmanager
def progress() -> Iterator[None]:
    """Show the library's steps on one line that updates. A log file gets only the lasting ones."""
    with ExitStack() as stack:
        handler = _Steps(_spinner(stack) if sys.stderr.isatty() else None)
        # On the root logger, it also keeps the image decoders' remarks off the terminal.
        logging.getLogger().addHandler(handler)
        stack.callback(logging.getLogger().removeHandler, handler)
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.INFO)
        yield


def _spinner(stack: ExitStack) -> Callable[[str], None]:
    from rich.console import Console
    from rich.text import Text

    status = stack.enter_context(Console(stderr=True).status("Starting"))
    return lambda step: status.update(Text(step))


class _Steps(logging.Handler):
    def __init__(self, show: Callable[[str], None] | None) -> None:
        super().__init__()
        self.addFilter(logging.Filter(log.name))
        self._show = show
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if not getattr(record, "lasting", False):
            if self._show:
                self._show(message)
        elif message not in self._said:
            self._said.add(message)
            say(message)
