import os
from typing import Annotated

import typer

from dissensus.core.errors import require_extra
from dissensus.jobs.options import ModelFolder, Port
from dissensus.render import terminal

app = typer.Typer()


@app.command()
def serve(
    model: ModelFolder,
    host: Annotated[
        str, typer.Option(metavar="H", help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Port = 8000,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="DISSENSUS_TOKEN",
            metavar="SECRET",
            help="Clients must send this as a bearer token. Prefer the variable: `ps` shows flags.",
        ),
    ] = None,
) -> None:
    """Answer prediction requests over HTTP, with a page for trying texts."""
    require_extra("serve", "Serving a model")
    from dissensus.jobs.serve.app import model_app
    from dissensus.models.model import open_models
    from dissensus.server import access, listening

    # An empty variable reaches this function as no token.
    access.check_token_for(host, os.environ.get("DISSENSUS_TOKEN") if token is None else token)
    with listening.reserve(host, port) as reserved:
        app = model_app(open_models(model), token)
        listening.run(app, reserved, lambda url: terminal.say(f"Serving {model} at {url}/"))
