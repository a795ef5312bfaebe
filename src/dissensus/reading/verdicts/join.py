"""Which item each reply is about. A join that the files do not bear out stops the run."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Hashes, Ints
from dissensus.core.design import Design
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.messages import counted, listed, option
from dissensus.reading.cells.strings import as_typed, loosely, tidy
from dissensus.reading.pairs import pair_key, side_key
from dissensus.reading.verdicts.replies import Replies

_SIDES, _TEXTS = ["first", "second"], ["text", "context"]
# The columns of a file that have no role are keyed under this mark, apart from those that have one.
_SPARE = ":"
# The names of columns and files that number the samples of one answer.
SAMPLE = (
    r"samples?|epoch|runs?|repeat|repetition|rep|replicate|trial|seed|attempt|try|draw|iter|iteration|round"
)
# The names of columns that tell how a reply went.
_BESIDE_A_REPLY = re.compile(
    r"\b(tokens?|latency|cost|time|timestamp|date|created|duration|seconds|ms|reason|reasoning"
    r"|explanation|rationale|comment|reply|raw|error|status)\b|^(n|k|sample)$"
)
_TEXT_START = 60
# Of items that stream past, so many with no verdict are kept to compare with the verdicts that found no item.
_MOST_UNMATCHED = 100_000


class Keys:
    """Rows' hashes by what names them. Each is worked out once, however many judges ask."""

    def __init__(self, columns: dict[str, pl.Series], items: Items | None = None) -> None:
        self.columns, self.items = columns, items
        self._hashes: dict[tuple[str, ...], Hashes] = {}
        self._sorted: dict[tuple[str, ...], tuple[Hashes, Ints]] = {}

    @classmethod
    def of(cls, items: Items) -> "Keys":
        ids, design = items.frame["item"], items.design
        columns = dict.fromkeys(("item", "alias", "number", "row"), ids) | {"text": items.frame["text"]}
        columns |= {"context": items.frame["context"]} if items.has_context else {}
        named = {"part": design.group, "first": design.first, "second": design.second}
        return cls(columns | {role: cells for role, cells in named.items() if cells is not None}, items)

    def __call__(self, on: Sequence[str]) -> Hashes:
        if tuple(on) not in self._hashes:
            columns = {role: _as_key(role, self.columns[role]) for role in on if role not in _SIDES}
            if "first" in on:
                columns["pair"] = pair_key(self.columns["first"], self.columns["second"])
            self._hashes[tuple(on)] = pl.DataFrame(columns).hash_rows().to_numpy()
        return self._hashes[tuple(on)]

    def in_order(self, on: Sequence[str]) -> tuple[Hashes, Ints]:
        """The hashes, sorted, and the row of each."""
        if tuple(on) not in self._sorted:
            order = np.argsort(self(on), kind="stable")
            self._sorted[tuple(on)] = self(on)[order], order
        return self._sorted[tuple(on)]

    def has(self, role: str) -> bool:
        if role.startswith(_SPARE) and role not in self.columns and self.items is not None:
            design = self.items.design
            named = {each.name: each for each in design.columns.values()}
            if (cells := named.get(role[1:], self.items.spare.get(role[1:]))) is not None:
                self.columns[role] = cells
        return role in self.columns

    def clash(self, on: Sequence[str], differing: Sequence[str], among: Bools | None = None) -> Ints:
        """Two rows that agree in some columns and differ in others, or none."""
        if not differing or (keys := pl.Series(self(on))).n_unique() == len(keys):
            return np.array([], dtype=np.int64)
        rows = pl.DataFrame({"key": keys, "other": self(differing)}).with_row_index()
        rows = (rows if among is None else rows.filter(among)).unique(["key", "other"], keep="first")
        rows = rows.filter(pl.col("key").is_duplicated()).sort("index")
        return rows.filter(pl.col("key") == pl.col("key").first())["index"].head(2).to_numpy()

    def shown(self, on: Sequence[str], rows: Ints) -> str:
        return listed(self.columns[on[0]].gather(rows).fill_null("").unique(maintain_order=True), 3)


class Join:
    """Finds one source's replies for all the items at once, or for a batch at a time.

    Attributes:
        on: The roles that make the key. The first items settle it.
    """

    def __init__(self, replies: Replies) -> None:
        self.replies, self.name = replies, replies.table.name
        spare = {} if replies.spare is None else {_SPARE + each.name: each for each in replies.spare}
        self.own = Keys(replies.naming.to_dict() | spare)
        if "row" in self.own.columns:
            self.own.columns["row"] = pl.int_range(1, len(replies) + 1, eager=True).cast(pl.String)
        self.on: list[str] = []
        self.is_joined = np.zeros(len(replies), dtype=bool)
        self._items = self._absent = self._edited = 0
        self._unmatched: list[pl.Series] = []
        self._examples = ""

    def rows(self, items: Keys) -> tuple[Ints, Ints]:
        """For each reply that is about one of the items: that item's position, and the reply's."""
        if not self.on:
            self.on = self._key(items)
            self._examples = items.shown(self.on, np.arange(min(len(items(self.on)), 3)))
        # Searching in order takes a fraction of the time.
        (wanted, places), (keys, order) = items.in_order(self.on), self.own.in_order(self.on)
        start, counts = np.empty((2, len(wanted)), dtype=np.int64)
        start[places] = np.searchsorted(keys, wanted)
        counts[places] = np.searchsorted(keys, wanted, side="right") - start[places]
        at = np.repeat(np.arange(len(wanted)), counts)
        rows = order[np.arange(len(at)) + np.repeat(start - (np.cumsum(counts) - counts), counts)]
        self.is_joined[rows] = True
        self._items += len(wanted)
        self._absent += int((counts == 0).sum())
        if self.replies.spare is not None:
            self._check_items(items, counts > 0)
            self._check_texts(items, at, rows)
            if not counts.all() and sum(map(len, self._unmatched)) < _MOST_UNMATCHED:
                self._unmatched.append(items.columns[self.on[0]].filter(counts == 0))
        return at, rows

    def turned(self, items: Keys, at: Ints, rows: Ints) -> Bools | None:
        """Whether each of those replies saw its pair the other way round, where the sides are known."""
        if "first" not in self.on:
            return None
        theirs, own = (side_key(keys.columns["first"]) for keys in (items, self.own))
        return (theirs.gather(at) != own.gather(rows)).fill_null(False).to_numpy()

    @property
    def leftovers(self) -> tuple[int, int, int]:
        """Equal for sources that leave the same rows and as many items unmatched, as most judges do."""
        return int(self.own(self.on)[~self.is_joined].sum()), self._absent, self._edited

    def check(self) -> None:
        """Call it once every item has been seen."""
        if self.on[:1] == ["row"] and (self._absent or not self.is_joined.all()):
            raise DissensusError(
                f"The items have no ids or texts, so {self.name} can only follow their order; but its "
                f"{counted(len(self.replies), 'row')} are not one for each of "
                f"{counted(self._items, 'item')}. Give both files a column 'item'."
            )
        if self._edited:
            warn(
                f"{counted(self._edited, 'verdict')} came with another text than their item has, and were "
                "joined by id.",
                f"They are in {self.name}.",
            )
        if not self._unmatched or self.is_joined.all():
            return
        own = self.own.columns[self.on[0]].filter(~self.is_joined).to_frame("own")
        own = own.with_columns(look=_look(own["own"]))
        theirs = pl.concat(self._unmatched).to_frame("theirs")
        self._check_start(own["own"].unique(), theirs["theirs"].unique())
        pairs = theirs.with_columns(look=_look(theirs["theirs"])).unique(
            "look", keep="first", maintain_order=True
        )
        pairs = pairs.join(own.unique("look", keep="first"), on="look", maintain_order="left")
        pairs = pairs.filter(_as_key(self.on[0], pairs["own"]) != _as_key(self.on[0], pairs["theirs"]))
        if pairs.is_empty():
            return
        what = "texts" if self.on[0] == "text" else "ids"
        example = (
            f"{self.name} has {listed(pairs['own'][:1])} where the items have {listed(pairs['theirs'][:1])}"
        )
        if pairs.height >= _many(self._items):
            raise DissensusError(
                f"{example}. Of the {what} that found no match, {pairs.height:,} look alike in this way, and "
                "their verdicts would be lost. Write them the same way in both files."
            )
        warn(
            f"{pairs.height:,} of the verdicts' {what} only look like an item's, and were not joined.",
            f"{example}.",
        )

    def _check_start(self, own: pl.Series, theirs: pl.Series) -> None:
        """Ids from 0 and ids from 1 match but for one at each end. These are the ones that found no match."""
        ends = pl.concat([own, theirs]).cast(pl.Int64, strict=False).sort().to_list()
        count = self.own.columns[self.on[0]].n_unique()
        if len(own) == 1 and ends == [0, count] and count > 2 and not self.own.has("text"):
            raise DissensusError(
                f"The ids of {self.name} count from {int(own[0] != '0')}, and the items' from "
                f"{int(own[0] == '0')}, so each verdict may have met its neighbour's ratings. If so, number "
                f"both files alike. If the ids are right, delete the verdicts on {own[0]!r}."
            )

    def differences(self, other: "Join") -> list[str]:
        """The columns in which two files' rows on the same items always differ, as two systems' would."""
        return [
            name[1:]
            for name, cells in self.own.columns.items()
            if name.startswith(_SPARE) and other.own.has(name)
            if cells.n_unique() == other.own.columns[name].n_unique() == 1
            if cells[0] != other.own.columns[name][0]
            if not _is_beside_a_reply(name, pl.concat([cells[:1], other.own.columns[name][:1]]))
        ]

    def mismatch(self) -> str:
        own = self.own.shown(self.on, np.arange(min(len(self.replies), 3)))
        return f"{self.name} has {own}, and the items are {self._examples}."

    def _key(self, items: Keys) -> list[str]:
        assert items.items is not None
        shared = [role for role in self.replies.naming.columns if items.has(role)]
        rest = [role for role in ("part", *_SIDES) if role in shared]
        if self.replies.spare is None:
            return ["item", *rest]
        texts = [role for role in _TEXTS if role in shared] if items.items.has_text else []
        choices = [[role, *rest] for role in ("item", "alias") if role in shared]

        def matches(on: Sequence[str]) -> int:
            return int(np.isin(items(on), self.own(on)).sum())

        if choices:
            on = max(choices, key=matches) if choices[1:] else choices[0]
            if texts and not matches(on) and matches(texts + rest):
                on = texts + rest
            elif len(items.clash(on, texts)) or len(self.own.clash(on, texts)):
                # A log's epochs are samples, though each has its own text.
                least = matches(on) if self.replies.may_be_scores else 1
                on = on + texts if matches(on + texts) >= least else on
        elif texts:
            on = texts + rest
            # `predict` writes no context, but numbers a file's rows as its ratings are numbered.
            if (
                "number" in shared
                and matches([*on, "number"]) == matches(on)
                and len(items.clash(on, ["item"]))
            ):
                on = [*on, "number"]
        else:
            on = [self._by_order(items.items), *rest]
        # Systems answer the same prompts, so they often share their ids.
        system = f"{_SPARE}{self.replies.table.find('system')}"
        if self.own.has(system) and items.has(system) and matches([*on, system]):
            on = [*on, system]
        return self._with_what_tells_apart(on, items)

    def _by_order(self, items: Items) -> str:
        """With nothing else to go by, a row is about the item in its place."""
        numbers = self.own.columns.get("number")
        places = (
            None if numbers is None else numbers.cast(pl.Int64, strict=False) - pl.Series(range(len(numbers)))
        )
        counts_up = places is None or set(places.unique()) in ({0}, {1})
        if self.own.has("row") and counts_up and not items.has_text:
            return "row"
        ids = "" if numbers is None else f", and {self.name} has ids of its own: {listed(numbers.head(3))}"
        raise DissensusError(
            f"Nothing says which item each verdict of {self.name} is about: the items have no ids{ids}. "
            + ("Add a column 'text' with each verdict's text, or give" if items.has_text else "Give")
            + " both files the same ids in a column 'item'."
        )

    def _with_what_tells_apart(self, on: list[str], items: Keys) -> list[str]:
        """Rows with one key are samples of one answer, unless another column says that they are not."""
        replies = self.replies
        keys = pl.Series("key", self.own(on))
        if "first" in on:
            # Whatever else differs between the two orders of a pair goes with the order.
            keys = keys ^ side_key(self.own.columns["first"]).hash()
        spare = [name for name in self.own.columns if name.startswith(_SPARE)]
        if not (spare or self.own.has("text")) or keys.n_unique() == len(keys):
            return on
        if (
            self.own.has("text")
            and not replies.may_be_scores
            and "first" not in on
            and len(rows := self.own.clash(on, ["text"]))
        ):
            raise DissensusError(
                f"{self.name} has several verdicts on {self.own.shown(on, rows)}, with different texts: "
                f"{self.own.shown(['text'], rows)}. If those are different items, give them different ids; "
                "if they are the judge's own words, rename their column."
            )
        is_repeated = keys.is_duplicated()
        repeated = keys.filter(is_repeated)
        answers = replies.cells.filter(is_repeated).hash_rows()
        for name in spare:
            cells = self.own.columns[name].filter(is_repeated)
            kinds = _kinds(repeated, cells)
            if kinds.max() == 1:
                continue
            if items.has(name) and np.isin(items([*on, name]), self.own([*on, name])).any():
                return self._with_what_tells_apart([*on, name], items)
            # What tells items or judges apart recurs from item to item, and does not just spell the answer.
            recurs = (kinds > 1).mean() >= 0.5 and cells.n_unique() <= max(len(cells) / 2, kinds.max())
            is_echo = len(kinds) > 2 and _kinds(cells, answers).max() == 1
            if recurs and not is_echo and not _is_beside_a_reply(name, cells):
                rows = self.own.clash(on, [name])
                raise DissensusError(
                    f"{self.name} has several verdicts on {self.own.shown(on, rows)}, which differ in "
                    f"{name[1:]!r}: {self.own.shown([name], rows)}. If that tells judges or criteria apart, "
                    "rename it to 'judge' or 'criterion'; and if the rows are samples of one answer, to "
                    "'sample'. If it tells items apart, the ratings need that column too, with the same "
                    f"values, as a part of their id: {option(item=['item', name[1:]])}."
                )
        return on

    def _check_items(self, items: Keys, has_reply: Bools) -> None:
        """One verdict serves several items only if they are one thing, rated in several groups."""
        differing = [role for role in (*_TEXTS, *_SIDES) if items.has(role) and role not in self.on]
        rows = items.clash(self.on, differing, has_reply)
        group = None if "part" in self.on else items.columns.get("part")
        if not len(rows) and group is not None:
            rows = items.clash(self.on, ["part"], has_reply)
            rows = (
                rows
                if len(rows) and any(map(self.replies.is_named_after, group.drop_nulls().unique()))
                else rows[:0]
            )
        if len(rows):
            candidates = {
                role: items.columns[role] for role in ("part", *_SIDES, "context") if items.has(role)
            }
            needed = [each.name for each in candidates.values() if each.gather(rows).n_unique() > 1]
            raise DissensusError(
                f"{self.name} has a verdict on {items.shown(self.on, rows)}, and there are several such "
                f"items. Add what tells them apart: {listed(needed or ['text'])}."
            )

    def _check_texts(self, items: Keys, at: Ints, rows: Ints) -> None:
        """Ids count only if the texts bear them out. One text may be a part of the other."""
        if "text" in self.on or not self.own.has("text") or not len(at):
            return
        texts = pl.DataFrame(
            {
                "theirs": items.columns["text"].gather(at),
                "own": self.own.columns["text"].gather(rows),
                "row": rows,
            }
        )
        texts = texts.filter(pl.col("theirs") != pl.col("own"), pl.col("theirs") != "", pl.col("own") != "")
        if texts.is_empty():
            return
        theirs, own = _letters(texts["theirs"]), _letters(texts["own"])
        is_anothers = own.is_in(_letters(items.columns["text"]).implode()) & (own != theirs)
        inside = [
            pl.lit(one).str.contains(pl.lit(other.str.head(_TEXT_START)), literal=True)
            for one, other in ((theirs, own), (own, theirs))
        ]
        is_inside = pl.select(pl.any_horizontal(inside)).to_series()
        # A log's text is the tool's idea of it, which may be another part of what people saw.
        edited = texts.filter(is_anothers | (~is_inside & (not self.replies.may_be_scores)))
        if is_anothers.sum() >= _many(len(at)) or edited.height > len(at) / 2:
            raise DissensusError(
                f"The item {self.own.shown(self.on, edited['row'][:1].to_numpy())} has the text "
                f"{listed(edited['theirs'][:1])}, and in {self.name} {listed(edited['own'][:1])}. Of "
                f"{counted(len(at), 'verdict')}, {edited.height:,} differ in this way. If the ids are not "
                "the items' own, delete them from that file; if its texts are something else, rename their "
                "column."
            )
        self._edited += edited.height


def unvoted(replies: Sequence[Replies], items: Items) -> Items:
    """The items, or pairs, that only machines have judged."""
    known, found = Keys.of(items), []
    design = items.design.columns
    for each in replies:
        if each.spare is None or ("first" in each.naming.columns) != items.design.is_paired:
            continue
        join = Join(each)
        join.rows(known)
        if join.on[0] == "row" or join.is_joined.all():
            continue
        is_named = join.is_joined.any() and not any(role.startswith(_SPARE) for role in join.on)
        if not (is_named or items.design.is_paired):
            continue
        join.check()
        own, blank = join.own.columns, each.table.get().clear(len(each))
        ids = blank if items.numbered or join.on[0] == "text" else _as_key("item", own[join.on[0]])
        columns = {"item": ids, **{role: own.get(role, blank).fill_null("") for role in _TEXTS}}
        for role, cells in design.items():
            named = each.table.find(cells.name) if role == "cluster" else None
            stated = own.get({"group": "part"}.get(role, role), own.get(f"{_SPARE}{named}", blank))
            columns[role] = tidy(stated).cast(cells.dtype, strict=False)
        rows = pl.DataFrame(columns).with_columns(key=join.own(join.on))
        found.append(rows.filter(~join.is_joined).drop_nulls([each for each in _SIDES if each in design]))
    if not found:
        return items.take(slice(0))
    rows = pl.concat(found).unique("key", keep="first", maintain_order=True)
    numbers = pl.format("verdict {}", pl.int_range(1, pl.len() + 1))
    frame = rows.select(pl.col("item").fill_null(numbers), *_TEXTS)
    return Items(frame, design=Design(**{role: rows[role].alias(each.name) for role, each in design.items()}))


def _as_key(role: str, cells: pl.Series) -> pl.Series:
    if role in _TEXTS:
        return as_typed(cells).fill_null("")
    if role not in ("item", "alias", "number", "row"):
        return tidy(loosely(cells)).fill_null("")
    ids = tidy(cells)
    # pandas writes whole numbers so once their column has had a gap.
    if ids.head(9).str.ends_with(".0").all() and ids.str.contains(r"^-?\d+\.0$").all():
        ids = ids.str.strip_suffix(".0")
    return ids.fill_null("")


def _is_beside_a_reply(name: str, cells: pl.Series) -> bool:
    """A `run` numbers samples if its values differ only in their numbers, as the names of models do not."""
    words = re.sub(r"[\W_\d]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()
    if _BESIDE_A_REPLY.search(words):
        return True
    stems = cells.drop_nulls().unique().str.replace_all(r"[0-9a-f-]{8,}|\d+|^.$", "")
    return bool(re.search(rf"\b({SAMPLE})\b", words)) and stems.n_unique() == 1


def _look(ids: pl.Series) -> pl.Series:
    """What `007`, `7` and `7.0` have in common, or `Doc-1` and `doc_01`."""
    plain = loosely(ids).str.replace_all(r"[\W_]+", " ").str.strip_chars()
    return plain.str.replace_all(r"(^|\D)0+(\d)", "$1$2").str.replace_all(r"(\D) (\d)", "$1$2")


def _letters(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\W+", "")


def _kinds(keys: pl.Series, cells: pl.Series) -> Ints:
    """How many different cells each key has, in the keys' order."""
    rows = pl.DataFrame({"key": keys, "cell": cells})
    return rows.group_by("key", maintain_order=True).n_unique()["cell"].to_numpy()


def _many(among: int) -> float:
    return min(5, max(1, among / 20))
