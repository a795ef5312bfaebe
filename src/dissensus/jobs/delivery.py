"""The one way in which a command ends: check the outputs, run, write, and only then print."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from dissensus.core.errors import DissensusError
from dissensus.core.outputs import check_file, write_text
from dissensus.render import terminal

if TYPE_CHECKING:
    import polars as pl

    from dissensus.core.criteria import Criteria
    from dissensus.render.result import Shown

# `reported` makes a job's criteria `Results`, which its signature cannot say.
S = TypeVar("S", bound="Shown | Criteria[Any]")
_PAGES = (".html", ".htm")


@dataclass(frozen=True)
class Output:
    """A file that the user may have asked for. `check` sees its path and the inputs, before the work."""

    path: Path | None
    check: Callable[[Path, Sequence[Path]], object]
    write: Callable[[Any, Path], object]


def page(path: Path | None, instead: str = "For the figures, use --json.") -> Output:
    def check(path: Path, inputs: Sequence[Path]) -> None:
        if check_file(path, inputs).suffix.lower() not in _PAGES:
            raise DissensusError(f"The report is a web page: end {path} with .html. {instead}")

    def write(result: "Shown", path: Path) -> None:
        from dissensus.render.result import to_html

        write_text(path, to_html(result))

    return Output(path, check, write)


def table(
    path: Path | None, of: "Callable[[Any], pl.DataFrame]" = lambda result: result.to_polars()
) -> Output:
    from dissensus.writing import check_table, write_table

    return Output(path, check_table, lambda result, path: write_table(of(result), path))


def page_or_table(path: Path | None) -> Output:
    return page(path) if path and path.suffix.lower() in _PAGES else table(path)


def deliver(
    run: Callable[[], S],
    inputs: Sequence[Path],
    outputs: Iterable[Output] = (),
    *,
    as_json: bool = False,
    redact: bool = False,
    hint: str = "",
) -> S:
    """`hint` says what an output would add, to a user who asked for none."""
    wanted = [(each.path, each) for each in outputs if each.path]
    for path, output in wanted:
        output.check(path, inputs)
    if len({path.resolve() for path, _ in wanted}) < len(wanted):
        raise DissensusError("Two outputs name the same file. Give each its own.")
    with nullcontext() if as_json else terminal.holding_warnings():
        result = cast("Shown", run())
        result = result.redacted() if redact else result
        for path, output in wanted:
            output.write(result, path)
    if as_json:
        terminal.print_json(result.to_dict())
    else:
        terminal.show(result.report().summary())
    if wanted:
        terminal.note(f"Wrote {', '.join(str(path) for path, _ in wanted)}")
    elif hint and not as_json:
        terminal.note(hint)
    return cast(S, result)
