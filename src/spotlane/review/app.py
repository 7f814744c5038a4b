"""The review server's addresses. None of them names a file: all come from the open run."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import cv2
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from spotlane.errors import InputError, SpotlaneError
from spotlane.report.document import assemble
from spotlane.report.packing import Outline, describe_all, pack
from spotlane.settings import explain

from .desk import Desk
from .difference import difference
from .guard import Guard
from .labelling import Label
from .session import Session

PACKED = "application/octet-stream"
Model = TypeVar("Model", bound=BaseModel)
Action = Callable[[Session, bytes], Outline]


class Change(BaseModel):
    """A request to change a run, from a page that shows `revision`."""

    revision: str
    edit: dict[str, Any] | None = None


class Verdict(BaseModel):
    """A person's label for one bead candidate; None takes it back."""

    candidate: int
    label: Label | None


def create_app(desk: Desk, token: str) -> ASGIApp:
    """The application that serves a desk's samples, each under /<token>/<number>/."""
    document = assemble("Review", ["report", "review"])
    tile = "/tiles/{channel:int}/{level:int}/{row:int}/{column:int}"
    sample = [
        Route("/", lambda _: HTMLResponse(document)),
        Route("/samples", lambda _: _packed({"names": desk.names, "flags": desk.flags()})),
        Route("/preview", lambda request: _preview(desk, **request.path_params)),
        Route(tile, lambda request: _tile(desk, **request.path_params)),
        Route("/state", _endpoint(desk, lambda session, _: session.describe())),
        Route("/figures", _endpoint(desk, _figures)),
        Route("/candidates", _endpoint(desk, lambda session, _: session.labelling.describe())),
        Route("/label", _endpoint(desk, _label), methods=["POST"]),
        *(
            Route(f"/{name}", _endpoint(desk, _changing(change)), methods=["POST"])
            for name, change in CHANGES.items()
        ),
    ]
    routes = [
        Route(f"/{token}/", lambda _: RedirectResponse("1/")),
        Mount(f"/{token}/{{number:int}}", routes=sample),
    ]
    return Guard(Starlette(routes=routes, exception_handlers={SpotlaneError: _explain}), token)


CHANGES: dict[str, Callable[[Session, Change], None]] = {
    "edit": lambda session, change: session.edit(change.edit),
    "undo": lambda session, _: session.undo(),
    "redo": lambda session, _: session.redo(),
    "save": lambda session, _: session.save(),
}


def _endpoint(desk: Desk, action: Action) -> Callable[[Request], Awaitable[Response]]:
    """Run an action on a sample's session, one at a time and off the server's own thread."""

    def act(number: int, body: bytes) -> Response:
        session = desk.session(number)
        with session.lock:
            return _packed(action(session, body))

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(act, request.path_params["number"], await request.body())

    return endpoint


def _changing(make: Callable[[Session, Change], None]) -> Action:
    def action(session: Session, body: bytes) -> Outline:
        change = _parse(Change, body)
        # Edits name lanes and blocks by number, so one from an outdated page could hit another.
        if change.revision != session.revision:
            raise InputError("This run was changed in another window. Reload this page.")
        before = session.describe()
        make(session, change)
        return dict(difference(before, session.describe()))

    return action


def _figures(session: Session, _: bytes) -> Outline:
    return {"figures": describe_all(session.page.figures())}


def _label(session: Session, body: bytes) -> Outline:
    verdict = _parse(Verdict, body)
    session.labelling.label(verdict.candidate, verdict.label)
    return {}


def _preview(desk: Desk, number: int) -> Response:
    return Response(desk.preview(number) or pack({}), media_type=PACKED)


def _tile(desk: Desk, number: int, channel: int, level: int, row: int, column: int) -> Response:
    pyramid = desk.session(number).pyramid
    if pyramid is None or (channel, level, row, column) not in pyramid.addresses:
        raise HTTPException(404)
    file = cv2.imencode(".png", pyramid.codes(channel, level, row, column))[1]
    return Response(file.tobytes(), media_type="image/png")


def _parse(model: type[Model], body: bytes) -> Model:
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        raise InputError(f"The request is not valid: {explain(error)}") from None


def _packed(outline: Outline) -> Response:
    return Response(pack(outline), media_type=PACKED)


def _explain(_: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 400)
