"""The review page's server. It answers only to this machine, and obeys only its own page."""

import io
import secrets
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

import uvicorn
from fastapi import APIRouter, Body, FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.trustedhost import TrustedHostMiddleware

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.home import LOOPBACK
from vericam_assets.ledger.lasting_split import RESPLIT
from vericam_assets.review.session import Session
from vericam_assets.review.snapshot import Json
from vericam_assets.sources.images import decode

TOKEN = "X-VeriCam-Token"
_STATIC = Path(__file__).with_name("static")
_STYLE = Path(__file__).parents[1] / "reports" / "templates" / "style.css"
# The longer side of a picture, in pixels.
_SMALL, _LARGE = 480, 1600
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
Text = Annotated[str, Body(embed=True, max_length=1000)]


def build_app(session: Session) -> FastAPI:
    app, token = FastAPI(openapi_url=None), secrets.token_urlsafe()
    app.include_router(_api(session), prefix="/api")
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        """Another site can make a browser send a request, but cannot read the page's token."""
        own = f"http://{request.url.netloc}"
        ours = secrets.compare_digest(request.headers.get(TOKEN, "").encode(), token.encode())
        if request.method != "GET" and not (ours and request.headers.get("Origin", own) == own):
            return JSONResponse({"detail": "This page is from another review. Reload it."}, 403)
        response = await answer(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    # A page elsewhere must not reach this one by pointing its own name at this machine.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"])
    for kind in (VeriCamError, OSError):
        app.add_exception_handler(kind, lambda _, error: JSONResponse({"detail": str(error)}, 409))

    @app.get("/")
    def page() -> HTMLResponse:
        return HTMLResponse((_STATIC / "index.html").read_text("utf-8").replace("TOKEN", token))

    @app.get("/style.css")
    def style() -> FileResponse:
        return FileResponse(_STYLE)

    @app.get("/pictures/{content}")
    def picture(content: str, large: bool = False) -> Response:
        """A picture is asked for by its digest, so no path is ever taken from a request."""
        if not (frame := session.snapshot.frame(content)):
            raise HTTPException(404, "The collection has no such picture.")
        side = _LARGE if large else _SMALL
        (image := decode(frame.read(), side // 2)).thumbnail((side, side))
        image.save(buffer := io.BytesIO(), "JPEG", quality=85)
        lasting = {"Cache-Control": "private, max-age=86400, immutable"}
        return Response(buffer.getvalue(), headers=lasting, media_type="image/jpeg")

    return app


def _api(session: Session) -> APIRouter:
    api = APIRouter()
    api.get("/state")(session.state)
    api.post("/undo")(session.undo)

    @api.get("/questions")
    def questions() -> list[Json]:
        return session.questions()

    @api.post("/answer")
    def answer(first: Text, second: Text, one: Annotated[bool | None, Body()] = None) -> list[Json]:
        session.answer(first, second, one)
        return session.questions()

    @api.get("/cameras")
    def cameras(page: int = 1, text: str = "") -> Json:
        return session.current().cameras(page, text)

    @api.get("/camera")
    def camera(name: str, page: int = 1) -> Json:
        return session.current().camera(name, page)

    @api.get("/search")
    def search(text: str, page: int = 1) -> Json:
        return session.current().search(text, page)

    @api.post("/move")
    def move(contents: Annotated[list[str], Body(min_length=1)], camera: Text) -> None:
        session.move(contents, camera)

    @api.post("/merge")
    def merge(camera: Text, into: Text) -> None:
        session.merge(camera, into)

    @api.post("/rename")
    def rename(camera: Text, name: Text) -> None:
        session.rename(camera, name)

    @api.post("/publish")
    def publish(resplit: Annotated[bool, Body(embed=True)]) -> Json:
        ledger = session.publish(resplit=resplit)
        events = ledger.events.filter(revision=ledger.revision)
        moved = events.filter(events["event"].is_in(["mended", RESPLIT]))["images"].sum()
        return {"moved": moved, "folder": str(session.results.folder)}

    return api


def listen(port: int) -> socket.socket:
    """With 0, on any free port."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise VeriCamError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another --port."
        ) from error
    # Without this, each small reply waits for the browser to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(session: Session, listener: socket.socket) -> None:
    config = uvicorn.Config(build_app(session), log_level="warning", proxy_headers=False)
    uvicorn.Server(config).run([listener])
