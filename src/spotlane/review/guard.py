"""Who may talk to the review server.

Any web page that is open in the same browser, and any other user of the computer, can send requests
to a loopback port. The token keeps both out. The Host header stops a site that points its own name
at 127.0.0.1, and the Origin header stops one that has somehow learnt the address.
"""

import re
import secrets

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, since an SSH tunnel may bring the server to another one.
LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
# Flagging a million spots at once takes less.
LARGEST_REQUEST_BYTES = 32_000_000
RESPONSE_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
]


class Guard:
    """Passes on only the requests of our own page, whose paths start with the token."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app = app
        self.token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *RESPONSE_HEADERS]
            await send(message)

        await (self._refusal(scope) or self.app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        host, reads = headers.get("host", ""), scope["method"] in ("GET", "HEAD")
        # Browsers leave the origin out only of plain reads.
        origin = headers.get("origin", f"http://{host}" if reads else "")
        token = scope["path"].removeprefix("/").partition("/")[0]
        if not (
            LOOPBACK_HOST.fullmatch(host)
            and origin == f"http://{host}"
            and secrets.compare_digest(token.encode(), self.token.encode())
        ):
            return PlainTextResponse("Open the address that spotlane review printed.", 403)
        length = headers.get("content-length", "")
        if not reads and not (length.isdecimal() and int(length) <= LARGEST_REQUEST_BYTES):
            return PlainTextResponse("The request is too large, or does not give its size.", 413)
        return None
