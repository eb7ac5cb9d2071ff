"""`vericam review`: check and correct the cameras in a browser."""

import signal
import sys
from contextlib import suppress

import click


@click.command()
@click.argument("out", required=False)
@click.option("--port", default=0, type=click.IntRange(0, 65535), help="With 0, any free port.")
@click.option(
    "--browser/--no-browser", default=None, help="Open the page.  [default: from a terminal]"
)
def review(out: str | None, port: int, browser: bool | None) -> None:
    """Check and correct the cameras, on a page at 127.0.0.1.

    OUT is the --out of `discover`, `split` or `watch`. By default: the only watch, or else out.
    """
    from vericam_assets.review.server import listen, serve
    from vericam_assets.review.session import Session
    from vericam_assets.workflow.correcting import Results

    with listen(port) as listener:
        session = Session(results := Results.named(out))
        address = "http://{}:{}/".format(*listener.getsockname())
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            click.echo(
                f"Reviewing {results}.\nOpen {address} and press Ctrl+C here when you are done."
            )
            if sys.stdout.isatty() if browser is None else browser:
                click.launch(address)
            serve(session, listener)
    if session.close():
        click.echo(f"Wrote your corrections into {results}.")
