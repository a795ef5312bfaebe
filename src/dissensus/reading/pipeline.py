"""From a source to each criterion's `Ratings`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats
from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError, about, collecting, warn
from dissensus.core.items import Items
from dissensus.core.messages import listed, option
from dissensus.core.options import ReadOptions, Source
from dissensus.core.progress import log
from dissensus.core.ratings import Ratings
from dissensus.reading import pairs
from dissensus.reading.assembly.criteria import split_by_criterion
from dissensus.reading.assembly.levels import Steps, find_steps
from dissensus.reading.assembly.multiple import by_label
from dissensus.reading.assembly.ratings import assemble, with_enough_ratings
from dissensus.reading.batches import warn_of_no_context
from dissensus.reading.cells.times import read_times
from dissensus.reading.containers.sources import open_tables
from dissensus.reading.containers.table import Table, matching, stack
from dissensus.reading.formats.registry import check_format
from dissensus.reading.machines import judges_of
from dissensus.reading.plausibility.columns import check_columns
from dissensus.reading.plausibility.items import check_items
from dissensus.reading.plausibility.levels import check_codes, check_levels
from dissensus.reading.receipt import receipt_lines
from dissensus.reading.request import STANDARD_NAMES, Like, Request, chosen_criteria
from dissensus.reading.reuse import reuse
from dissensus.reading.roles import Purpose
from dissensus.reading.sheet import Sheet
from dissensus.reading.study import Reader
from dissensus.reading.verdicts.files import read_verdict_files
from dissensus.reading.verdicts.join import unvoted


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
        by: A column that splits the items into groups, such as systems. One id in two groups is two items.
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
    return read_criteria(
        source, options, keep_unrated=True, both_orders=True, groups=groups, by=by
    ).unwrapped()


def read_criteria(
    source: "Source | Ratings | Criteria[Ratings]",
    options: ReadOptions,
    *,
    like: Like = None,
    keep_unrated: bool = False,
    keep_judged: bool = False,
    needs_ratings: bool = True,
    both_orders: bool = False,
    groups: Sequence[str] = (),
    by: str | None = None,
) -> Criteria[Ratings]:
    """What a job was given, as each criterion's ratings.

    Args:
        like: Sets the criteria, their scales and the inputs, and the columns that no flag names.
        keep_judged: Whether unrated items include those that only the verdicts name, as pairs always do.
        needs_ratings: If not, a list of items will do. Its scale is the stated one, or else the verdicts',
            or else has a single level.
        both_orders: The job can take two votes of one rater on a pair, one for each order of showing.
    """
    request = Request.of(options, like, groups=groups, by=by)
    check_format(request.asked)
    keep_unrated = keep_unrated or not needs_ratings
    needs_ratings = needs_ratings and not (keep_unrated and request.likes)
    with collecting() as caveats:
        if isinstance(source, Ratings | Criteria):
            given = source if isinstance(source, Criteria) else {source.criterion: source}
            found = reuse(chosen_criteria(given, options), request)
        else:
            found = _read(source, request, "ratings" if needs_ratings else "items", keep_unrated, keep_judged)
        found = found if both_orders else found.map(Ratings.in_one_order)
        _check_scales(found, request)
        found = _with_ratings(found, request) if needs_ratings else found
        _check_inputs(found, request)
    if not isinstance(source, Ratings | Criteria):
        log.info("\n".join(receipt_lines(found)))

    def finished(name: str, ratings: Ratings) -> Ratings:
        if own := [each for each in caveats if each.subject == name or each.subject not in found]:
            every = tuple(dict.fromkeys([*ratings.receipt.caveats, *own]))
            ratings = replace(ratings, receipt=replace(ratings.receipt, caveats=every))
        return ratings if keep_unrated else ratings.rated()

    return Criteria({name: finished(name, ratings) for name, ratings in found.items()})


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


def order_of(ratings: Ratings) -> Floats | None:
    """For each rating, a number that rises with time, or NaN. None unless the file gives times or an order.

    Times are parsed here, and not with the file, since few jobs need them.
    """
    if "time" not in ratings.table.columns:
        return None
    cells = ratings.table["time"]
    times = cells.str.strip_chars().cast(pl.Float64, strict=False)
    if not times.count():
        rows = np.arange(len(cells))
        readings = read_times(Table("", cells.to_frame("timestamp"), rows), rows).values()
        # Where day and month could swap, the reading that spans less time is the likelier.
        times = min(readings, key=lambda each: each.std() or 0)
    return times.to_numpy() if times.count() else None


def _read(
    source: Source, request: Request, purpose: Purpose, keep_unrated: bool, keep_judged: bool
) -> Criteria[Ratings]:
    reader = Reader(request, purpose)
    files = reader.open(source)
    if any(file[0].roles.pair for file in files):
        request = pairs.on_votes(request)
    replies = read_verdict_files(request, files[0][0].roles.item, has_ids=files[0][0].entries.by == "id")
    if keep_unrated and any(each.may_be_scores for each in replies):
        files += reader.logged_items(files[:], replies)
    study = reader.read(files)
    items, replies = study.identity.items, [*study.replies, *replies]
    if keep_unrated and (keep_judged or items.design.is_paired) and len(more := unvoted(replies, items)):
        spare = replace(items.spare, count=len(items) + len(more))
        items = replace(Items.concat([items, more]), spare=spare, numbered=items.numbered)
    judged = list(dict.fromkeys(each.criterion for each in replies if each.criterion))
    # A log's several scorers are judges of the ratings, whatever it calls them.
    is_log = len(judged) > 1 and all(each.may_be_scores for each in replies)
    has_ratings = any(sheet.answers.columns for file in study.files for sheet in file)
    by_name, names = split_by_criterion(study.files, request, [] if is_log and has_ratings else judged)
    if request.multiple:
        by_name, request = by_label(by_name, request)
        names = {name: name for name in by_name}
    sheets = Criteria(by_name)
    request = replace(request, has_several=len(sheets) > 1)

    def steps(own: list[Sheet]) -> Steps:
        asked = request.about(own[0].criterion)
        check_columns(own, asked)
        check_codes(own, asked)
        return find_steps(own, asked)

    levels = sheets.map(steps)
    scales = {name: each.scale for name, each in levels.items() if each.is_known}
    labels = {name: own[0].label_of for name, own in sheets.items() if own[0].label_of}
    judges = judges_of(replies, request, scales, names, labels)
    identity = replace(study.identity, items=replace(items, verdicts=judges.verdicts(items)))
    judges.warn_of_losses()
    tally = {judge: dict(counts) for judge, counts in judges.tally().items()}

    def assembled(own: list[Sheet]) -> Ratings:
        asked = request.about(own[0].criterion)
        found = levels[asked.criterion]
        if not found.is_known:
            theirs = (
                each.scale for each in identity.items.verdicts if each.criterion in ("", asked.criterion)
            )
            found = replace(found, scale=next(filter(None, theirs), found.scale))
        ratings = assemble(own, identity, found, asked)
        ratings = replace(ratings, receipt=replace(ratings.receipt, verdicts=tally))
        check_items(ratings, own, asked)
        check_levels(ratings, own, asked)
        if request.min_ratings:
            return with_enough_ratings(ratings, request.min_ratings)
        return _noting_unused_texts(ratings, reader.texts_file.table) if keep_unrated else ratings

    return sheets.map(assembled)


def _noting_unused_texts(ratings: Ratings, texts: Table | None) -> Ratings:
    """`--texts` only supplies the words of items that the other files name."""
    if texts is None or len(texts) <= len(ratings):
        return ratings
    note = (
        f"{texts.name} has {len(texts):,} rows for {len(ratings):,} items. To include its other texts as "
        "unrated items, give it as an input too."
    )
    return replace(ratings, receipt=replace(ratings.receipt, notes=(*ratings.receipt.notes, note)))


def _check_scales(found: Criteria[Ratings], request: Request) -> None:
    """A scale for a misspelled criterion would be passed over. One set of flags may serve runs on each."""
    judged = [each.criterion for ratings in found.values() for each in ratings.units.verdicts]
    known = [*found, *judged, *(ratings.question for ratings in found.values())]
    unknown = [name for name in request.scales if name != "*" and not matching(name, known)]
    if unknown and not request.criteria:
        raise DissensusError(
            f"{option('scale')} names the criterion {listed(unknown)}, and the ratings are of "
            f"{listed(filter(None, found)) or 'one with no name'}. If that is part of a level, put it in "
            "double quotes."
        )


def _check_inputs(found: Criteria[Ratings], request: Request) -> None:
    for name, ratings in found.items():
        if not len(ratings):
            raise _no_ratings(ratings)
        ratings.units.require(request.likes[name].inputs if request.likes else ())
    first = next(iter(found.values()))
    if request.like and request.like.has_context and first.has_text and not first.has_context:
        warn_of_no_context(_sources(first))


def _with_ratings(found: Criteria[Ratings], request: Request) -> Criteria[Ratings]:
    """A glob or a tool's export may bring a question that nobody answered."""
    empty = [name for name, ratings in found.items() if not ratings.table.height]
    if not empty:
        return found
    if len(empty) == len(found) and (first := found[empty[0]]).receipt.verdicts and request.verdicts is None:
        raise DissensusError(
            f"{_sources(first)} holds only machines' verdicts. Give a file of people's ratings too."
        )
    if len(empty) == len(found) or request.likes:
        with about(empty[0] if len(found) > 1 else ""):
            raise _no_ratings(found[empty[0]], can_choose=len(empty) < len(found))
    # A log's criteria that only machines scored are inputs, and no loss.
    judged = {each.criterion for ratings in found.values() for each in ratings.units.verdicts}
    if unanswered := [name for name in empty if name not in judged]:
        warn("Criteria with no ratings were left out.", f"They are {listed(unanswered)}.")
    return Criteria({name: ratings for name, ratings in found.items() if name not in empty})


def _no_ratings(ratings: Ratings, *, can_choose: bool = False) -> DissensusError:
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in ratings.receipt.dropped.items())
    return DissensusError(
        f"There are no ratings in {_sources(ratings)}{f' (dropped: {dropped})' if dropped else ''}. "
        + (
            f"Choose the criteria that have some with {option('criteria')}."
            if can_choose
            else "Check the file and the reading options."
        )
    )


def _sources(ratings: Ratings) -> str:
    return ", ".join(ratings.receipt.files[:3]) or "the input"
