"""What was read, in a few lines."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from dissensus.core.messages import counted
from dissensus.core.ratings import Ratings, Receipt
from dissensus.core.schema import Input

_LAYOUTS = {
    "long": "a row a rating",
    "wide": "a column a rater",
    "slots": "a column a slot",
    "list": "a list in a cell",
    "counts": "vote counts",
    "one-hot": "one-hot",
    "respondents": "a row a respondent",
}
_REASONS = {
    "missing": "marked as missing",
    "ambiguous": "ambiguous (several levels chosen)",
    "repeated": "repeated (one rating a rater counts)",
    "same submission": "further rows of one submission",
    "other order": "on the other order of a pair (one counts, by lot; `dissensus rank` counts both)",
    "copy": "in copies of another row",
    "too few ratings": "on items with too few ratings",
    "no text": "with no text",
    "no item id": "with no item id",
    "no pair": "with no pair",
    "no criterion": "with no criterion",
    "dropped rater": "by dropped raters",
    "other items": "on other items",
    "off scale": "off the scale",
}
_OUTCOMES = ("used", "absent", "blank", "unparsed", "off scale", "other items")
_MOST_NAMES = 8


def receipt_lines(read: Ratings | Mapping[str, Ratings]) -> list[str]:
    """Criteria of which the same can be said share a line."""
    criteria = {read.criterion: read} if isinstance(read, Ratings) else read
    first = next(iter(criteria.values()))
    receipt, columns = first.receipt, first.receipt.columns
    has_one_question = len({ratings.receipt.columns.rating for ratings in criteria.values()}) == 1

    def each(describe: Callable[[Ratings], Iterable[str]]) -> Iterator[str]:
        names: defaultdict[str, list[str]] = defaultdict(list)
        for name, ratings in criteria.items():
            for line in describe(ratings):
                names[line].append(name)
        return (line if len(of) == len(criteria) else f"{_some(of)}: {line}" for line, of in names.items())

    sections: dict[str, Iterable[str]] = {
        "columns": [_columns(receipt, has_ratings=has_one_question or bool(columns.criterion))]
        * bool(receipt.files),
        "criteria": [_some(list(criteria), 40)]
        * (len(criteria) > 1 or bool(columns.criterion and first.criterion)),
        "found": each(lambda ratings: [_found(ratings)]),
        "scale": each(_scale),
        "dropped": each(lambda ratings: [_counts(ratings.receipt.dropped) or "nothing"]),
        "verdicts": verdict_lines(receipt.verdicts),
        "features": each(_features),
        "note": each(lambda ratings: ratings.receipt.notes),
    }
    lines = [f"  {label:<8} {line}" for label, section in sections.items() for line in section]
    if not receipt.files:
        return lines
    files = ", ".join(receipt.files[:3]) + (
        f" and {len(receipt.files) - 3} more" if receipt.files[3:] else ""
    )
    shape = _LAYOUTS.get(columns.layout or "", "a table")
    is_in_columns = not has_one_question and not columns.criterion
    return [
        f"Read {files} ({columns.format or ('a column a criterion' if is_in_columns else shape)})",
        *lines,
    ]


def verdict_lines(tally: Mapping[str, Mapping[str, int]]) -> list[str]:
    """All the judges together, and then each of those whose answers were untidy."""

    def outcomes(counts: Mapping[str, int]) -> str:
        return _counts(
            {name: counts.get(name, 0) for name in _OUTCOMES if name == "used" or counts.get(name)}
        )

    if not tally:
        return []
    untidy = [name for name, counts in tally.items() if set(counts) - {"used", "other items"}]
    is_shared = len({outcomes(counts) for counts in tally.values()}) == 1
    lines = [f"{_some(list(tally))}: {outcomes(sum(map(Counter, tally.values()), Counter[str]()))}"]
    return lines + [
        f"{name}: {outcomes(tally[name])}" for name in ([] if is_shared else untidy[:_MOST_NAMES])
    ]


def _columns(receipt: Receipt, *, has_ratings: bool) -> str:
    columns = receipt.columns
    roles = {
        "item": " + ".join(columns.item) or ("(its text)" if columns.text else "(its row)"),
        "text": " + ".join(columns.text[:1]),
        "context": " + ".join(columns.text[1:]),
        "pair": " + ".join(columns.pair),
        "cluster": columns.cluster,
        "criterion": columns.criterion,
        "rater": columns.rater,
        "rating": _some(columns.rating) if has_ratings else "",
    }
    if columns.layout == "respondents":
        roles |= {"item": "(its column)", "rater": columns.rater or "(its row)"}
    recalled = [role for role, origin in receipt.origins.items() if origin == "model" and roles[role] != role]
    return "; ".join(
        f"{role}: {names}{' (as in training)' * (role in recalled)}" for role, names in roles.items() if names
    )


def _found(ratings: Ratings) -> str:
    unrated = int((ratings.sizes == 0).sum())
    parts, clusters = ratings.units.design.group, ratings.units.design.cluster
    rated, rest = len(ratings) - unrated, f" (and {unrated:,} with no rating)" * bool(unrated)
    found = [
        (counted(rated, "item") + rest if rated else counted(unrated, "item"))
        + ("" if parts is None else f" in {counted(parts.drop_nulls().n_unique(), 'group')} by {parts.name}"),
        *([] if clusters is None else [counted(clusters.drop_nulls().n_unique(), "cluster")]),
        *[counted(len(ratings.raters), "rater") if ratings.raters else "anonymous raters"] * bool(rated),
        counted(ratings.table.height, "rating"),
    ]
    return ", ".join(found)


def _scale(ratings: Ratings) -> list[str]:
    """Where nobody has rated yet, a single level only holds the scale's place."""
    if len(ratings.scale) == 1 and not ratings.table.height:
        return []
    return [f"{ratings.scale}{'' if ratings.scale.ordered else ' (no order)'}"]


def _features(ratings: Ratings) -> list[str]:
    described = []
    for name, values in ratings.units.features.items():
        feature = Input.of(name, values)
        kind = f"vector of {feature.width:,}" if feature.width else feature.kind
        missing = f"; missing for {counted(values.null_count(), 'item')}" if values.has_nulls() else ""
        described.append(f"{name} ({kind}{missing})")
    return [_some(described)] if described else []


def _counts(counts: Mapping[str, int]) -> str:
    return "; ".join(f"{count:,} {_REASONS.get(reason, reason)}" for reason, count in counts.items())


def _some(names: Sequence[str], most: int = _MOST_NAMES) -> str:
    return ", ".join(names[:most]) + (", ..." if names[most:] else "")
