from typing import Annotated

import typer

from dissensus.render import terminal

app = typer.Typer()


@app.command()
def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete every stored vector.")] = False,
) -> None:
    """Show or clear the embedding cache. DISSENSUS_CACHE=off turns it off."""
    from dissensus.encoders.cache import configured_cache

    vectors = configured_cache()
    if vectors is None:
        terminal.say("The cache is off, because DISSENSUS_CACHE=off.")
    elif clear:
        vectors.clear()
        terminal.say(f"Cleared {vectors.file}")
    else:
        entries, size = vectors.size()
        terminal.say(
            f"{vectors.file}: {entries:,} vectors, {size / 1e6:,.0f} of {vectors.limit_bytes / 1e6:,.0f} MB"
        )
