from typing import Annotated

import typer

from dissensus.core.messages import counted
from dissensus.render import terminal

app = typer.Typer()


@app.command()
def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete all that is cached.")] = False,
) -> None:
    """Show or clear the cache of vectors and encoders. DISSENSUS_CACHE=off turns it off."""
    from dissensus.encoders.cache import built_networks, configured_cache

    vectors = configured_cache()
    if vectors is None:
        terminal.say("The cache is off, because DISSENSUS_CACHE=off.")
    elif clear:
        vectors.clear()
        for file in built_networks():
            file.unlink()
        terminal.say(f"Cleared {vectors.file}")
    else:
        entries, size = vectors.size()
        terminal.say(
            f"{vectors.file}: {entries:,} vectors, {size / 1e6:,.0f} of {vectors.limit_bytes / 1e6:,.0f} MB"
        )
        if built := built_networks():
            size = sum(file.stat().st_size for file in built)
            terminal.say(f"{built[0].parent}: {counted(len(built), 'built encoder')}, {size / 1e6:,.0f} MB")
