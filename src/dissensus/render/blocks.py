"""What a result says, in parts that the terminal, a page and a model card can each show."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self, TypeAlias

from dissensus.core.estimate import Estimate
from dissensus.render.numbers import fixed, span

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Heading:
    """`anchor` is what a `Finding` links to."""

    text: str
    anchor: str = ""


@dataclass(frozen=True)
class Finding:
    """A conclusion, and what it rests on. `anchor` names the heading under which a page bears it out."""

    headline: str
    detail: str = ""
    anchor: str = ""

    def __str__(self) -> str:
        return f"{self.headline} {self.detail}".strip()


@dataclass(frozen=True)
class Note:
    """Small print: how to read a table or a figure."""

    text: str


class Caution(str):
    """A caveat, as a summary shows it."""

    def __str__(self) -> str:
        return "Caveat: " + self


@dataclass(frozen=True)
class Cell:
    """A figure, a smaller line that goes with it, and a class for it on a page."""

    text: str = ""
    note: str = ""
    mark: str = ""

    @classmethod
    def of(cls, estimate: Estimate | None, form: Callable[[float], str] = fixed, mark: str = "") -> Self:
        return cls(form(estimate.value), span(estimate, form), mark) if estimate else cls()

    def __str__(self) -> str:
        return f"{self.text} ({self.note})" if self.note else self.text


@dataclass(frozen=True)
class Table:
    """The first `left` columns hold words, and the others figures. One without rows is not shown.

    Attributes:
        more: Rows beyond `rows`, which were too many to write out. Each medium says how many it leaves out.
    """

    headers: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    left: int = 1
    caption: str = ""
    more: int = 0

    def head(self, most: int) -> tuple[Sequence[Sequence[str | Cell]], str]:
        """The rows to show, and a sentence if those are not all."""
        shown, total = self.rows[:most], len(self.rows) + self.more
        return shown, f"These are the first {len(shown):,} of {total:,} rows." * (len(shown) < total)


@dataclass(frozen=True)
class Chart:
    """`name` is its key in `plot()`. The title and the caption stand outside the figure, as in a paper."""

    name: str
    title: str
    caption: str
    figure: "Figure"

    @property
    def image(self) -> str:
        from dissensus.render.charts import as_image

        return as_image(self.figure)


@dataclass(frozen=True)
class Widget:
    """What only a template can draw.

    It sees `context`; `anchor(name)`, which keeps criteria's ids apart; and `blocks([...])` to draw any.

    Attributes:
        package: The one whose `templates` folder holds the template, and its style sheets and scripts.
    """

    package: str
    template: str
    context: Mapping[str, object] = field(default_factory=dict)
    assets: Sequence[str] = ()


@dataclass(frozen=True)
class Folded:
    """On a page, blocks that open on a click."""

    title: str
    blocks: Sequence["Block"]
    is_open: bool = False


@dataclass(frozen=True)
class OnPage:
    """Blocks that only a page or `plot()` makes, so that a summary stays short and loads no matplotlib."""

    make: Callable[[], Iterable["Block"]]


# A string is a paragraph. An empty one, or None, is passed over.
Block: TypeAlias = str | Heading | Finding | Note | Table | Chart | Widget | Folded | OnPage | None
Text: TypeAlias = str | Heading | Finding | Note | Table


@dataclass(frozen=True)
class Report:
    """All that a result says. `sections` holds each criterion's own report, where there are several."""

    title: str
    answer: Finding
    facts: Mapping[str, str]
    caveats: Sequence[str]
    blocks: Sequence[Block]
    sections: Mapping[str, "Report"]
    is_redacted: bool

    def summary(self) -> Iterator[Text]:
        """For the terminal, where what stands last is what stays in view."""
        yield from in_words([self.answer if self.answer.headline else None, *self.blocks])
        for name, section in self.sections.items():
            yield Heading(name)
            yield from section.summary()
        if self.sections and self.caveats:
            yield Heading("All criteria")
        yield from (Caution(caveat) for caveat in self.caveats)


def in_words(blocks: Iterable[Block]) -> Iterator[Text]:
    """What a medium without pictures shows."""
    for block in blocks:
        if isinstance(block, Text) and (block.rows if isinstance(block, Table) else block):
            yield block


def in_full(blocks: Iterable[Block]) -> Iterator[Block]:
    """What a page shows."""
    for block in blocks:
        if isinstance(block, OnPage):
            yield from in_full(block.make())
        elif block.rows if isinstance(block, Table) else block:
            yield block
