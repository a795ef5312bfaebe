"""A result says what it found once. The terminal, the JSON and the page only render that, caveats and all."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, ParamSpec, Self, TypeVar, cast

from dissensus.core.criteria import Criteria
from dissensus.core.errors import Caveat, DissensusError, collecting
from dissensus.core.ratings import Ratings
from dissensus.core.redaction import Aliases
from dissensus.render.blocks import Block, Chart, Finding, Report, in_full
from dissensus.render.numbers import data_facts
from dissensus.render.text import plain_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

P = ParamSpec("P")
T = TypeVar("T")


class Shown(ABC):
    """What one result and several criteria's results share: a report, and every way to show it."""

    @abstractmethod
    def report(self) -> Report: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""

    @abstractmethod
    def redacted(self) -> Self:
        """A copy without texts, ids, or the names of files and columns. Items are numbered at random."""

    def blocks(self) -> Iterable[Block]:
        """What follows the answer, in a page's order."""
        return ()

    def charts(self) -> Iterable[Chart]:
        """Those of the page, unless a result has others."""
        return (block for block in in_full(self.blocks()) if isinstance(block, Chart))

    def plot(self) -> "dict[str, Figure]":
        """Matplotlib figures by name, each as wide as a paper's column. Save one with `savefig`."""
        from dissensus.render.charts import Figures

        return Figures({chart.name: chart.figure for chart in self.charts()})

    def __repr__(self) -> str:
        return plain_text(self.report().summary())

    def _repr_html_(self) -> str:
        from dissensus.render.page import in_notebook

        return in_notebook(self.report())


@dataclass(frozen=True, eq=False, repr=False)
class Result(Shown):
    """A job's result on one criterion. A subclass gives its `title`, `answer`, `blocks` and `figures`."""

    title: ClassVar[str]

    caveats: tuple[Caveat, ...] = field(default=(), kw_only=True)
    is_redacted: bool = field(default=False, kw_only=True)

    @property
    @abstractmethod
    def answer(self) -> str | Finding:
        """The result, in a sentence or two."""

    @abstractmethod
    def figures(self) -> dict[str, Any]:
        """The JSON, but for the caveats."""

    @property
    def studied(self) -> Ratings | None:
        """The ratings that it is about."""
        return getattr(self, "ratings", None)

    def facts(self) -> Mapping[str, str]:
        """By label, the data and the model that it is about."""
        return {} if self.studied is None else data_facts(self.studied)

    def hiding(self, aliases: Aliases) -> Self:
        """A copy under the aliases. A result with ids, texts or names beyond its ratings extends this."""
        hidden: dict[str, Any] = {} if self.studied is None else {"ratings": aliases.hide(self.studied)}
        caveats = tuple(dict.fromkeys(each.redacted() for each in self.caveats))
        return replace(self, **hidden, caveats=caveats, is_redacted=True)

    def redacted(self) -> Self:
        return self if self.is_redacted else self.hiding(_aliases([self]))

    def report(self) -> Report:
        answer = self.answer if isinstance(self.answer, Finding) else Finding(self.answer)
        caveats = [str(each) for each in self.caveats]
        return Report(self.title, answer, self.facts(), caveats, list(self.blocks()), {}, self.is_redacted)

    def to_dict(self) -> dict[str, Any]:
        return self.figures() | {"caveats": [str(each) for each in self.caveats]}


R = TypeVar("R", bound=Result)


class Results(Shown, Criteria[R]):
    """Several criteria's results, a section each. A subclass may open with its own `answer` and `blocks`."""

    @property
    def answer(self) -> str:
        return ""

    def with_each(self, change: Callable[[str, R], R]) -> Self:
        """A copy whose results are changed. Whatever else a subclass holds stays."""
        changed = copy.copy(self)
        changed._by_name = {name: change(name, each) for name, each in self.items()}
        return changed

    def redacted(self) -> Self:
        if all(each.is_redacted for each in self.values()):
            return self
        aliases = _aliases(list(self.values()))
        return self.with_each(lambda _, each: each.hiding(aliases))

    def charts(self) -> Iterator[Chart]:
        yield from super().charts()
        for name, each in self.items():
            yield from (replace(chart, name=f"{name}/{chart.name}") for chart in each.charts())

    def report(self) -> Report:
        """What all the criteria share is said once, at the top."""
        reports = {name: each.report() for name, each in self.items()}
        first, *others = reports.values()
        facts = dict(
            fact for fact in first.facts.items() if all(fact in each.facts.items() for each in others)
        )
        caveats = [caveat for caveat in first.caveats if all(caveat in each.caveats for each in others)]
        sections = {
            name: replace(
                each,
                facts={
                    label: fact for label, fact in each.facts.items() if label not in {*facts, "Criterion"}
                },
                caveats=[caveat for caveat in each.caveats if caveat not in caveats],
            )
            for name, each in reports.items()
        }
        blocks = list(self.blocks())
        return Report(first.title, Finding(self.answer), facts, caveats, blocks, sections, first.is_redacted)

    def to_dict(self) -> dict[str, Any]:
        caveats = (
            f"{caveat.subject}: {caveat}" if caveat.subject else str(caveat)
            for each in self.values()
            for caveat in each.caveats
        )
        return Criteria.to_dict(self) | {"caveats": list(dict.fromkeys(caveats))}


def reported(run: Callable[P, T]) -> Callable[P, T]:
    """For a job's function, which returns a `Result` or `Criteria` of them.

    Each result gains the caveats of its reading and those that the run gave with `warn`.
    """

    @functools.wraps(run)
    def with_caveats(*arguments: P.args, **keywords: P.kwargs) -> T:
        with collecting() as given:
            found = run(*arguments, **keywords)
        if isinstance(found, Result):
            return cast(T, _caveated(found, given))
        results = found if isinstance(found, Results) else Results(cast(Criteria[Any], found))
        return cast(
            T,
            results.with_each(
                lambda name, each: _caveated(
                    each, [one for one in given if one.subject == name or one.subject not in results]
                )
            ),
        )

    return with_caveats


def to_html(result: object, *, redact: bool = False) -> str:
    """The self-contained page that the command writes with `-o`.

    `redact` leaves out texts, the ids of items and raters, and the names of files.

    >>> import dissensus, polars as pl
    >>> ratings = pl.DataFrame({"item": [1, 1, 2, 2], "rating": [1, 2, 3, 3]})
    >>> dissensus.to_html(dissensus.audit(ratings))[:15]
    '<!doctype html>'
    """
    from dissensus.render.page import page

    if isinstance(result, Criteria) and all(isinstance(each, Result) for each in result.values()):
        result = result if isinstance(result, Results) else Results(result)
    if not isinstance(result, Shown):
        kind = type(next(iter(result.values())) if isinstance(result, Criteria) else result).__name__
        raise DissensusError(f"A page shows the result of a job, such as `audit` or `means`, not {kind}.")
    return page((result.redacted() if redact else result).report())


def _caveated(result: R, given: Sequence[Caveat]) -> R:
    read = () if result.studied is None else result.studied.receipt.caveats
    by_words = {(each.what, each.particulars): each for each in (*read, *given, *result.caveats)}
    return replace(result, caveats=tuple(by_words.values()))


def _aliases(results: Sequence[Result]) -> Aliases:
    studies = [each.studied for each in results if each.studied is not None]
    if not studies:
        raise DissensusError(f"{results[0].title} holds no ratings, and cannot be redacted.")
    return Aliases(studies)
