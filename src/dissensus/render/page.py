"""A report as one self-contained web page."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import groupby

from markupsafe import Markup

from dissensus.render.blocks import (
    Block,
    Chart,
    Finding,
    Folded,
    Heading,
    Note,
    Report,
    Table,
    Widget,
    in_full,
)
from dissensus.render.templating import environment

MOST_ROWS = 1000


def page(report: Report, *, framed: bool = False) -> str:
    """`framed` is for a notebook's `<iframe>`."""
    assets: dict[tuple[str, str], None] = {}
    bodies = [
        _Body(f"criterion-{number}-" if number else "", assets).of(each.blocks)
        for number, each in enumerate((report, *report.sections.values()))
    ]
    styles, scripts = (
        [
            Markup(environment(package).get_template(name).render())
            for package, name in assets
            if name.endswith(suffix)
        ]
        for suffix in (".css", ".js")
    )
    template = environment().get_template("page.html")
    return template.render(report=report, bodies=bodies, styles=styles, scripts=scripts, framed=framed)


def in_notebook(report: Report) -> str:
    """The page in a frame, which keeps its style and scripts apart from the notebook's."""
    return (
        '<div style="height: 40rem; overflow: hidden; resize: vertical"><iframe sandbox="allow-scripts" '
        f'title="{escape(report.title)}" style="width: 100%; height: 100%; border: 0" '
        f'srcdoc="{escape(page(report, framed=True))}"></iframe></div>'
    )


class _Body:
    """Draws one criterion's blocks, and notes in `assets` what their widgets need."""

    def __init__(self, prefix: str, assets: dict[tuple[str, str], None]) -> None:
        self.anchor, self.assets = prefix.__add__, assets
        self.macros = vars(environment().get_template("blocks.html").module)

    def of(self, blocks: Iterable[Block]) -> Markup:
        return Markup("\n").join(self._runs(blocks))

    def _runs(self, blocks: Iterable[Block]) -> Iterator[Markup]:
        """Charts in a row share a grid, and findings a list."""
        for kind, run in groupby(in_full(blocks), type):
            if kind is Chart:
                yield self.macros["plots"](list(run))
            elif kind is Finding:
                yield self.macros["findings"](list(run), self.anchor)
            else:
                yield from map(self._one, run)

    def _one(self, block: Block) -> Markup:
        match block:
            case Heading():
                return self.macros["heading"](block, self.anchor)
            case Note():
                return self.macros["note"](block.text)
            case Table():
                return self.macros["table"](block, MOST_ROWS)
            case Folded():
                return self.macros["folded"](block, self.of(block.blocks))
            case Widget():
                self.assets |= dict.fromkeys((block.package, name) for name in block.assets)
                template = environment(block.package).get_template(block.template)
                return Markup(template.render(block.context, anchor=self.anchor, blocks=self.of))
        return self.macros["paragraph"](block)
