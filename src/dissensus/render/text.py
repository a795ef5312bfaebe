"""Blocks as plain text, for `print(result)`, and as Markdown, for a model card."""

import re
from collections.abc import Iterable

from dissensus.render.blocks import Block, Finding, Heading, Note, Table, Text, in_words

MOST_ROWS = 60


def plain_text(blocks: Iterable[Block]) -> str:
    return "\n".join(map(_plain, in_words(blocks)))


def markdown(blocks: Iterable[Block], level: int = 2) -> str:
    """Headings are of this `level`."""
    return "\n\n".join(_markdown(block, level) for block in in_words(blocks))


def escaped(words: object) -> str:
    """Users' words stay text in Markdown."""
    return re.sub(r"([\\`*_\[\]<>|&~#!])", r"\\\1", " ".join(str(words).split()))


def _plain(block: Text) -> str:
    if not isinstance(block, Table):
        return block.text if isinstance(block, Heading | Note) else str(block)
    shown, cut = block.head(MOST_ROWS)
    rows = [list(map(str, row)) for row in (block.headers, *shown)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join((cell.ljust if at < block.left else cell.rjust)(widths[at]) for at, cell in enumerate(row))
        for row in rows
    ]
    return "\n".join(filter(None, [block.caption, *lines, cut]))


def _markdown(block: Text, level: int) -> str:
    match block:
        case Heading():
            return f"{'#' * level} {escaped(block.text)}"
        case Finding():
            return f"**{escaped(block.headline)}** {escaped(block.detail)}".strip()
        case Table():
            shown, cut = block.head(MOST_ROWS)
            rule = ["---" if at < block.left else "--:" for at in range(len(block.headers))]
            rows = [map(escaped, block.headers), rule, *(map(escaped, row) for row in shown)]
            table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
            return "\n\n".join(filter(None, [escaped(block.caption), table, cut]))
    return escaped(block.text if isinstance(block, Note) else block)
