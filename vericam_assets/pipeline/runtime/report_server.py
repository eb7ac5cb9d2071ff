"""Serves stored reports with their tables, whose links MLflow's sandboxed frame would break."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles

from vericam_assets.core.home import LOOPBACK, home
from vericam_assets.ledger.folders import CURRENT
from vericam_assets.watching.watches import Watch, watch_keys


async def _file(request: Request) -> Response:
    folder = home() / "assets"
    if key := request.path_params.get("watch"):
        if key not in watch_keys():
            raise HTTPException(404)
        folder = Path(Watch.load(key).out, CURRENT)
    files = StaticFiles(directory=folder, check_dir=False)
    response = await files.get_response(request.path_params["path"], request.scope)
    # A watch's pages change under their names.
    response.headers["Cache-Control"] = "no-cache"
    return response


_ROUTES = [Route("/assets/{path:path}", _file), Route("/watches/{watch}/{path:path}", _file)]
# A web page elsewhere must not reach the images by pointing its own name at this machine.
app = TrustedHostMiddleware(Starlette(routes=_ROUTES), [LOOPBACK, "localhost"])
