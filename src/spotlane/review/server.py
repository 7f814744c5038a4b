"""Starting and stopping the review server."""

import secrets
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import uvicorn

from spotlane.errors import InputError
from spotlane.io.files import PathLike

from .app import create_app
from .desk import Desk

LOOPBACK = "127.0.0.1"
TOKEN_BYTES = 24
LAST_PORT = 65535


def serve(folder: PathLike, port: int = 0, open_browser: bool = True) -> None:
    """Review a run or a batch in the browser, until Ctrl+C. Prints the page's address.

    Args:
        folder: The output folder of a run or a batch.
        port: The port on this computer; 0 takes a free one.
        open_browser: Whether to open the page in the default browser.
    """
    desk = Desk(Path(folder))
    with _serving(desk, port) as address, suppress(KeyboardInterrupt):
        _say(f"Review is at {address}")
        if open_browser:
            webbrowser.open(address)
        if not desk.is_batch:
            desk.session(1)  # while the browser starts; and a failure is an error in the terminal
        _say("Press Ctrl+C here when you have finished.")
        _wait_for_interrupt()
        if names := desk.unsaved():
            _say(
                f"Corrections to {', '.join(map(repr, names))} are not saved. Save them in the "
                "browser, or give them up. Then press Ctrl+C again."
            )
            _wait_for_interrupt()


def _wait_for_interrupt() -> None:
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(1)  # unlike waiting on a lock, this can be interrupted on Windows too


def serving(folder: PathLike, port: int = 0) -> AbstractContextManager[str]:
    """Serve a run or a batch in the background while the context lasts, and give its address."""
    return _serving(Desk(Path(folder)), port)


@contextmanager
def _serving(desk: Desk, port: int) -> Iterator[str]:
    with _listen(port) as listener:
        token = secrets.token_urlsafe(TOKEN_BYTES)
        config = uvicorn.Config(
            create_app(desk, token),
            log_config=None,
            access_log=False,  # it would hold the token
            lifespan="off",
            ws="none",
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/{token}/"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
            for name in desk.unsaved():
                _say(f"The last corrections to {name!r} were not saved.")


def _say(message: str) -> None:
    """Printed, not logged: without the address, nobody could use the server."""
    print(message, file=sys.stderr, flush=True)


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= LAST_PORT:
        raise InputError(f"There is no port {port}. Give one up to {LAST_PORT}, or leave it out.")
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Port {port} is in use or reserved. Choose another, or leave it out."
        ) from error
