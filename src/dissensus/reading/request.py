"""The reading options, checked and put in one shape."""

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self, TypeAlias, get_args

from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.core.options import ReadOptions, Repeats, Source, scales_by_criterion
from dissensus.core.scale import Scale, level_key, parse_levels, rounded
from dissensus.core.schema import Columns, Input, Schema
from dissensus.reading.containers.table import matching, name_key
from dissensus.reading.formats.export import Asked

STANDARD_NAMES = ("item", "text", "context", "rater", "rating", "ratings")
LAYOUTS = ("long", "wide", "slots", "list", "counts", "one-hot", "respondents")

# What a model or a training set expects: of its one criterion, or of each by name.
Like: TypeAlias = Schema | Mapping[str, Schema] | None


@dataclass(frozen=True, eq=False)
class Request:
    """What the user asked for (`flags` and the rest), and what a model or a training set expects (`likes`).

    Attributes:
        criterion: The one that `scale` and `like` speak of; see `about`.
        scales: By a criterion's name, or a glob. None where `--scale` only says `nominal`.
        features: The columns of `--feature`; `arrays` holds those that a Python caller gave as values.
        has_several: The files turned out to hold several criteria.
    """

    flags: Columns
    likes: Mapping[str, Schema] = field(default_factory=dict)
    criteria: tuple[str, ...] = ()
    criterion: str = ""
    scales: Mapping[str, Scale | None] = field(default_factory=dict)
    all_nominal: bool = False
    camps: tuple[str, ...] = ()
    texts: "Source | None" = None
    verdicts: "Source | None" = None
    features: tuple[str, ...] = ()
    arrays: Mapping[str, Any] = field(default_factory=dict)
    encoding: str | None = None
    min_ratings: int = 0
    drop_raters: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    by: str | None = None
    keep: tuple[str, ...] = ()
    cluster: str | None = None
    pair: tuple[str, ...] = ()
    repeats: str | None = None
    multiple: bool = False
    sheets: tuple[str, ...] = ()
    has_several: bool = False

    @classmethod
    def of(
        cls,
        options: ReadOptions,
        like: Like = None,
        *,
        groups: str | Sequence[str] | None = (),
        by: str | None = None,
        keep: Sequence[str] = (),
    ) -> Self:
        if unknown := [name for name in options if name not in ReadOptions.__annotations__]:
            raise DissensusError(
                f"There is no option {listed(unknown)}. "
                f"Reading takes {listed(ReadOptions.__annotations__, 30)}."
            )
        least = options.get("min_ratings") or 0
        if not isinstance(least, Integral) or least < 0:
            raise DissensusError(f"{option('min_ratings')} takes a whole number of 0 or more, not {least!r}.")
        flags = _flags(options)
        likes = {like.criterion: like} if isinstance(like, Schema) else like or {}
        features, arrays = _features(options.get("feature"))
        verdicts = options.get("verdicts")
        remembered = next((schema.columns for schema in likes.values()), Columns())
        return cls(
            flags,
            chosen_criteria(likes, options),
            criteria=_criteria(options),
            scales=_scales(options),
            all_nominal=bool(options.get("nominal")),
            camps=parse_levels(options.get("camps") or ()),
            texts=options.get("texts"),
            verdicts=None if isinstance(verdicts, list | tuple) and not verdicts else verdicts,
            features=features,
            arrays=arrays,
            encoding=options.get("encoding"),
            min_ratings=int(least),
            drop_raters=_several(options.get("drop_rater")),
            groups=_several(groups),
            by=by,
            keep=_several(keep),
            cluster=options.get("cluster"),
            pair=_pair(options.get("pair")),
            repeats=_repeats(options.get("repeats")) or remembered.repeats,
            multiple=bool(options.get("multiple")) or remembered.multiple,
            sheets=_several(options.get("sheet")),
        )

    def about(self, criterion: str) -> Self:
        """The same request, with that criterion's `scale` and `like`."""
        return replace(self, criterion=criterion)

    def scale_option(self, levels: str) -> str:
        """How the user would give this criterion these levels."""
        return option(scale=f"{self.criterion}={levels}" if self.has_several else levels)

    def is_missing(self, label: str) -> bool:
        """Whether `--missing` names it, or matches it with a `*`."""
        key = level_key(label)
        return key in self._missing_keys or any(
            "*" in each and fnmatchcase(key, each.replace("[", "[[]").replace("?", "[?]"))
            for each in self._missing_keys
            if each != "*"
        )

    @cached_property
    def _missing_keys(self) -> set[str]:
        return {level_key(value.replace("\u2212", "-")) for value in self.missing}

    @cached_property
    def asked(self) -> Asked:
        """What formats may know of it."""
        return Asked(
            self.flags,
            self.remembered,
            criteria=self.wanted_criteria,
            by=self.by,
            carried=self.carried,
            names=self.names,
            judges=self.judges,
            has_model=bool(self.like),
            texts=self.texts,
            encoding=self.encoding,
            multiple=self.multiple,
            scale_of=lambda criterion: self.about(criterion).known_scale,
        )

    def rounded(self, label: str) -> str:
        return rounded(label, self.round_to) if self.round_to else label

    def feature_columns(self, columns: Sequence[str]) -> dict[str, list[str]]:
        """By each name or glob of a feature, the columns that it means. A glob leaves other roles theirs."""
        found = {pattern: matching(pattern, columns) for pattern in self.feature_names}
        globs = [
            pattern for pattern, names in found.items() if names and name_key(names[0]) != name_key(pattern)
        ]
        if globs:
            others = [
                name for name in (*self.names, "criterion") if name not in found and name not in self.keep
            ]
            taken = {name for pattern in others for name in matching(pattern, columns)}
            found |= {pattern: [name for name in found[pattern] if name not in taken] for pattern in globs}
        return found

    @property
    def like(self) -> Schema | None:
        """Criteria share their columns, so any one's schema will do before the file is split among them."""
        return self.likes.get(self.criterion) or next(iter(self.likes.values()), None)

    @property
    def _scale_pattern(self) -> str | None:
        """A name counts before a glob, and a longer glob before a shorter."""
        patterns = [each for each in self.scales if each == "*" or matching(each, [self.criterion])]
        return max(patterns, key=lambda each: ("*" not in each, len(each)), default=None)

    @property
    def scale(self) -> Scale | None:
        """What `--scale` says."""
        scale = self.scales[self._scale_pattern] if self._scale_pattern else None
        if scale and self.round_to:
            return replace(scale, levels=tuple(dict.fromkeys(map(self.rounded, scale.levels))))
        return scale

    @property
    def nominal(self) -> bool:
        return self.all_nominal or bool(self._scale_pattern and not self.scale)

    @property
    def known_scale(self) -> Scale | None:
        return self.scale or (self.like.scale if self.like else None)

    @property
    def remembered(self) -> Columns:
        return self.like.columns if self.like else Columns()

    @property
    def missing(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.flags.missing + self.remembered.missing))

    @property
    def judges(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.flags.judges + self.remembered.judges))

    @property
    def round_to(self) -> float | None:
        return self.flags.round_to or self.remembered.round_to

    @property
    def inputs(self) -> tuple[Input, ...]:
        """What the model reads beside a text, for any of its criteria."""
        return tuple(dict.fromkeys(each for schema in self.likes.values() for each in schema.inputs))

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The names and globs of the columns that are features."""
        remembered = [each.name for each in self.inputs if not each.is_judge]
        return tuple(name for name in dict.fromkeys([*self.features, *remembered]) if name not in self.arrays)

    @property
    def wanted_criteria(self) -> tuple[str, ...]:
        """The names or globs of `--criteria`, or else the names of a model's."""
        names = tuple(name for name in self.likes if name) or self.criteria
        # A label of one of several questions is named `question: label`.
        questions = [name.partition(": ")[0] for name in names] if self.multiple else []
        return tuple(dict.fromkeys([*names, *questions]))

    @property
    def questions(self) -> tuple[str, ...]:
        """The names or globs of the questions to read, whichever way they were asked for."""
        return self.flags.rating or self.wanted_criteria

    @property
    def carried(self) -> tuple[str, ...]:
        """Columns that a format must keep, where they exist, when it rearranges a table."""
        return tuple(
            filter(None, (*self.groups, self.by, self.cluster, *self.pair, self.flags.criterion, *self.keep))
        )

    @property
    def names(self) -> list[str]:
        """Every column name that could matter."""
        named = [
            name
            for columns in (self.flags, *(schema.columns for schema in self.likes.values()))
            for name in (
                *columns.text,
                *columns.item,
                *columns.rating,
                *columns.pair,
                columns.rater,
                columns.criterion,
                columns.cluster,
            )
        ]
        named += [*self.wanted_criteria, *self.feature_names, *self.judges, *self.carried, *STANDARD_NAMES]
        return list(dict.fromkeys(filter(None, named)))


def criterion_key(name: str) -> str:
    """What `Rude`, `rude` and `rude.` have in common. Unlike columns' names, `Q1_1` and `Q11` differ."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def chosen_criteria(by_name: Mapping[str, Any], options: ReadOptions) -> dict[str, Any]:
    """Those of a model's criteria that `--criteria` asks for. One without a name answers to any."""
    patterns = _criteria(options)
    if not patterns or not any(by_name):
        return dict(by_name)
    if unknown := [pattern for pattern in patterns if not matching(pattern, by_name)]:
        raise DissensusError(f"There is no criterion {listed(unknown)}. Choose from {listed(by_name, 40)}.")
    return {name: by_name[name] for pattern in patterns for name in matching(pattern, by_name)}


def _flags(options: ReadOptions) -> Columns:
    layout = options.get("layout") and options["layout"].lower().replace("_", "-")
    if layout and layout not in LAYOUTS:
        raise DissensusError(f"There is no layout {layout!r}. Choose from {listed(LAYOUTS)}.")
    step = options.get("round_to")
    if step is not None and not (isinstance(step, Real) and 0 < float(step) < math.inf):
        raise DissensusError(f"{option('round_to')} takes a number above 0, not {step!r}.")
    return Columns(
        text=_several(options.get("text")),
        item=_several(options.get("item")),
        rating=_several(options.get("rating")),
        rater=next(iter(_several(options.get("rater"))), None),
        layout=layout,
        format=options.get("format") and options["format"].lower().replace("_", "-").replace(" ", "-"),
        missing=_several(options.get("missing")),
        criterion=next(iter(_several(options.get("criterion"))), None),
        judges=_several(options.get("judge")),
        round_to=None if step is None else float(step),
    )


def _pair(given: str | Sequence[str] | None) -> tuple[str, ...]:
    names = _several(parse_levels(given, ranges=False) if given and isinstance(given, str) else given)
    if given is not None and len(names) != 2:
        raise DissensusError(f"{option('pair')} takes two columns, as in {option(pair='model_a,model_b')}.")
    return names


def _repeats(given: Repeats | None) -> Repeats | None:
    if given not in (None, *get_args(Repeats)):
        raise DissensusError(f"{option('repeats')} takes one of {listed(get_args(Repeats))}, not {given!r}.")
    return given


def _criteria(options: ReadOptions) -> tuple[str, ...]:
    given = options.get("criteria")
    names = parse_levels(given, ranges=False) if isinstance(given, str) else _several(given)
    return tuple(dict.fromkeys(filter(None, map(str.strip, names))))


def _scales(options: ReadOptions) -> dict[str, Scale | None]:
    given: Any = options.get("scale")
    if not isinstance(given, Mapping):
        given = scales_by_criterion([given]) if isinstance(given, str) else {"*": given}
    scales: dict[str, Scale | None] = {}
    for name, levels in given.items():
        if not isinstance(levels, Scale | Iterable | None):
            raise DissensusError(
                f"{option('scale')} takes the levels from low to high, as in 1,2,3 or 1..3, not {levels!r}."
            )
        if isinstance(levels, Scale):
            scales[str(name)] = Scale(levels.levels, ordered=False) if options.get("nominal") else levels
        elif isinstance(levels, str) and levels.strip().lower() == "nominal":
            scales[str(name)] = None
        elif levels is not None and (parsed := parse_levels(levels)):
            scales[str(name)] = Scale(parsed, ordered=not options.get("nominal"))
    return scales


def _features(given: Any) -> tuple[tuple[str, ...], dict[str, Any]]:
    """Columns' names; or values, by the names that they come with."""
    if isinstance(given, Mapping) or hasattr(given, "columns"):
        return (), {str(name): given[name] for name in getattr(given, "columns", given)}
    name = getattr(given, "name", None)
    if not isinstance(given, Iterable) or (not name and all(isinstance(each, str) for each in given)):
        return _several(given), {}
    return (), {str(name or "feature"): given}


def _several(value: object) -> tuple[str, ...]:
    if value is None:
        return ()
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(dict.fromkeys(map(str, values)))
