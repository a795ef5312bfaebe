"""From a source to each criterion's `Ratings`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from shlex import quote
from typing import Unpack

import polars as pl

from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError, about, collecting, warn
from dissensus.core.messages import listed
from dissensus.core.options import ReadOptions, Source
from dissensus.core.progress import log
from dissensus.core.ratings import Ratings
from dissensus.reading import plausibility
from dissensus.reading.assembly.assemble import assemble, with_enough_ratings
from dissensus.reading.assembly.criteria import split_by_criterion
from dissensus.reading.assembly.levels import Steps, find_steps
from dissensus.reading.assembly.reuse import reuse
from dissensus.reading.containers import open_tables
from dissensus.reading.containers.table import matching, stack
from dissensus.reading.formats.registry import check_format
from dissensus.reading.receipt import receipt_lines
from dissensus.reading.request import STANDARD_NAMES, Like, Request, chosen_criteria
from dissensus.reading.roles import Purpose
from dissensus.reading.sheet import Sheet
from dissensus.reading.streaming.expected import warn_of_no_context
from dissensus.reading.study import read_study
from dissensus.reading.unrated import noting_unused_texts
from dissensus.reading.verdicts.judges import Judges, labels_of
from dissensus.reading.verdicts.replies import renamed


def read(
    source: Source,
    *,
    group: str | Sequence[str] | None = None,
    by: str | None = None,
    **options: Unpack[ReadOptions],
) -> "Ratings | Criteria[Ratings]":
    """Read ratings from files, a frame, an Arrow table, a Hugging Face `Dataset` or a matrix.

    Columns named `item`, `text`, `context`, `criterion`, `rater`, `rating` or `ratings` need no option, and
    annotation tools' exports are recognised. Items that have no rating yet are kept. What was read and what
    was dropped is in `.receipt`, and is logged at INFO.

    Args:
        group: Columns that describe raters, such as their age.
        by: A column that splits the items into parts, such as batches. One id in two parts is two items.
        **options: The command line's reading flags, with underscores for hyphens. `scale` also takes a
            mapping from criteria to levels, and `feature` one from names to arrays.

    Returns:
        `Ratings` or, where there are several criteria, a mapping from each one's name to its `Ratings`.

    Examples:
        >>> import polars as pl
        >>> table = pl.DataFrame({"text": ["Fine.", "Fine.", "Go."], "rude": [1, 2, 3], "funny": [0, 1, 0]})
        >>> read(table, rating="rude")
        Ratings(2 items, 3 ratings, 0 known raters, scale 1 < 2 < 3)
        >>> read(table, criteria="rude,funny")["funny"].counts.tolist()
        [[1, 1], [1, 0]]
    """
    groups = [group] if isinstance(group, str) else group or ()
    return read_criteria(source, options, keep_unrated=True, groups=groups, by=by).unwrapped()


def read_criteria(
    source: "Source | Ratings | Criteria[Ratings]",
    options: ReadOptions,
    *,
    like: Like = None,
    keep_unrated: bool = False,
    groups: Sequence[str] = (),
    by: str | None = None,
) -> Criteria[Ratings]:
    """What a workflow was given, as each criterion's ratings.

    `like` sets the criteria, their scales and the inputs, and the columns that no flag names.
    """
    with collecting() as caveats:
        found = _checked(source, options, Request.of(options, like, groups=groups, by=by), keep_unrated)

    def caveated(name: str, ratings: Ratings) -> Ratings:
        own = [each for each in caveats if each.subject == name or each.subject not in found]
        given = tuple(dict.fromkeys([*ratings.receipt.caveats, *own]))
        return replace(ratings, receipt=replace(ratings.receipt, caveats=given)) if own else ratings

    return Criteria({name: caveated(name, ratings) for name, ratings in found.items()})


def _checked(
    source: "Source | Ratings | Criteria[Ratings]", options: ReadOptions, request: Request, keep_unrated: bool
) -> Criteria[Ratings]:
    check_format(request.asked)
    if isinstance(source, Ratings | Criteria):
        given = source if isinstance(source, Criteria) else {source.criterion: source}
        found = _reuse(chosen_criteria(given, options), request)
    else:
        found = _read(source, request, keep_unrated)
    _check_scales(found, request)
    if not (keep_unrated and request.likes):
        found = _with_ratings(found, request)
    for name, ratings in found.items():
        if not len(ratings):
            raise _no_ratings(ratings)
        ratings.units.require(request.likes[name].inputs if request.likes else ())
    if not isinstance(source, Ratings | Criteria):
        log.info("\n".join(receipt_lines(found)))
    first = next(iter(found.values()))
    if request.like and request.like.has_context and first.has_text and not first.has_context:
        warn_of_no_context(_sources(first))
    return found if keep_unrated else found.map(Ratings.rated)


def as_ratings(
    source: "Source | Ratings | Criteria[Ratings]",
    options: ReadOptions,
    *,
    like: Like = None,
    keep_unrated: bool = False,
    groups: Sequence[str] = (),
    by: str | None = None,
    command: str = "This command",
) -> Ratings:
    """`read_criteria` for a command that takes one criterion."""
    found = read_criteria(source, options, like=like, keep_unrated=keep_unrated, groups=groups, by=by)
    return found.only(command)


def read_table(source: Source, encoding: str | None = None) -> pl.DataFrame:
    """Any container as a table of strings."""
    return stack(open_tables(source, STANDARD_NAMES, encoding)).frame


def _read(source: Source, request: Request, keep_unrated: bool) -> Criteria[Ratings]:
    purpose: Purpose = "ratings" if not keep_unrated else "items" if request.likes else "some ratings"
    study = read_study(source, request, purpose)
    judged = list(dict.fromkeys(each.criterion for each in study.replies if each.criterion))
    by_name, names = split_by_criterion(study.files, request, judged)
    sheets = Criteria(by_name)
    replies = renamed(study.replies, names, request.inputs)

    def steps(own: list[Sheet]) -> Steps:
        name = own[0].criterion
        plausibility.check_sheets(own, request.about(name))
        on_it = [each for each in replies if each.criterion in (name, "" if len(sheets) == 1 else name)]
        try:
            return find_steps(own, request.about(name), labels_of(on_it, request))
        except DissensusError as error:
            if len(sheets) == 1 or request.likes:
                raise
            ways = " or ".join(f"--scale {quote(f'{name}={levels}')}" for levels in ("a,b,c", "nominal"))
            raise DissensusError(
                f"{error.args[0]} To set the scale of this criterion alone, pass {ways}."
            ) from None

    levels = sheets.map(steps)
    judges = Judges(replies, request, {name: each.scale for name, each in levels.items()})
    items = study.identity.items
    identity = replace(study.identity, items=replace(items, verdicts=judges.verdicts(items)))
    judges.warn_of_losses()
    tally = {judge: dict(counts) for judge, counts in judges.tally().items()}

    def assembled(own: list[Sheet]) -> Ratings:
        asked = request.about(own[0].criterion)
        ratings = assemble(own, identity, levels[asked.criterion])
        ratings = with_enough_ratings(replace(ratings, receipt=replace(ratings.receipt, verdicts=tally)), 0)
        plausibility.check(ratings, own, asked)
        if request.min_ratings:
            return with_enough_ratings(ratings, request.min_ratings)
        return (
            noting_unused_texts(ratings, study.texts) if keep_unrated and study.texts is not None else ratings
        )

    return sheets.map(assembled)


def _reuse(given: Mapping[str, Ratings], request: Request) -> Criteria[Ratings]:
    names = list(request.likes or given)
    if len(names) == len(given) == 1 and "" in (*names, *given):
        given = dict(zip(names, given.values(), strict=True))
    if any(name not in given for name in names):
        raise DissensusError(
            f"The ratings are of {listed(filter(None, given)) or 'one criterion'}, and the model is of "
            f"{listed(filter(None, request.likes)) or 'one'}. Choose with --criteria."
        )
    return Criteria({name: name for name in names}).map(lambda name: reuse(given[name], request.about(name)))


def _check_scales(found: Criteria[Ratings], request: Request) -> None:
    """A scale for a misspelled criterion would be passed over. One set of flags may serve runs on each."""
    judged = [each.criterion for ratings in found.values() for each in ratings.units.verdicts]
    unknown = [name for name in request.scales if name != "*" and not matching(name, [*found, *judged])]
    if unknown and not request.criteria:
        raise DissensusError(
            f"--scale names the criterion {listed(unknown)}, and the ratings are of "
            f"{listed(filter(None, found)) or 'one with no name'}. If that is part of a level, put it in "
            "double quotes."
        )


def _with_ratings(found: Criteria[Ratings], request: Request) -> Criteria[Ratings]:
    """A glob or a tool's export may bring a question that nobody answered."""
    empty = [name for name, ratings in found.items() if not ratings.table.height]
    if not empty:
        return found
    if len(empty) == len(found) or request.likes:
        with about(empty[0] if len(found) > 1 else ""):
            raise _no_ratings(found[empty[0]], can_choose=len(empty) < len(found))
    warn(f"Left out {listed(empty)}, with no ratings.")
    return Criteria({name: ratings for name, ratings in found.items() if name not in empty})


def _no_ratings(ratings: Ratings, *, can_choose: bool = False) -> DissensusError:
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in ratings.receipt.dropped.items())
    return DissensusError(
        f"There are no ratings in {_sources(ratings)}{f' (dropped: {dropped})' if dropped else ''}. "
        + (
            "Choose the criteria that have some with --criteria."
            if can_choose
            else "Check the file and the reading options."
        )
    )


def _sources(ratings: Ratings) -> str:
    return ", ".join(ratings.receipt.files[:3]) or "the input"
