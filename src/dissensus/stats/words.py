"""The words, and pairs of words, that mark the texts on which raters disagree."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import gammaincc

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.distinct import distinct
from dissensus.core.ratings import Ratings
from dissensus.stats.multiplicity import adjusted
from dissensus.stats.shares import mean_step, shares_of, unbiased_variance

FEWEST_TEXTS = 20

_MOST_CHARACTERS = 2_000_000
_MOST_WORDS = 20
_FALSE_DISCOVERIES = 0.05
# With texts enough, even "the" is beyond chance.
_RATIO_THAT_MATTERS = 1.2
# A word adds nothing if a clearer one is in this share of its texts.
_SAME_TEXTS = 0.7
# Chinese is written without spaces, so its words are found as characters and their pairs.
_WORD = r"\p{Han}|[\p{L}\p{M}\p{N}--\p{Han}]+(?:'\p{L}+)?"
# They mark long texts, or a tone, and no guideline could act on them. Beside another word they may.
_FUNCTION_WORDS = frozenset(
    """a about all also am an and any are as at be been but by can could did do does don't for from get got
    had has have he her him his how i i'm if in is it it's its just like me more my no not of on one or our
    out she so some than that the their them then there these they this those to up us was we were what when
    which who why will with would you you're your""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class ContestedWord:
    """Disagreement is the raters' variance or, on a nominal scale, the chance that two of them differ.

    Attributes:
        disagreement: Its mean over the word's texts; `elsewhere` is that over the others.
        p_value: It allows for the number of words tried.
        only_middle: Most of the gap is only that the texts lie mid-scale, where raters always differ most.
        examples: The rows of the word's most divided items.
    """

    word: str
    texts: int
    disagreement: float
    elsewhere: float
    p_value: float
    only_middle: bool
    examples: tuple[int, ...]


def contested_words(ratings: Ratings, clusters: Ints | None, seed: int) -> list[ContestedWord]:
    """The surest large gaps come first. Copies of a text count once, and a long study is sampled."""
    texts = _texts(ratings, seed)
    if texts.height < 2 * FEWEST_TEXTS:
        return []
    rows = texts["row"].to_numpy()
    counts, words = ratings.counts[rows], _Words(texts["text"], None if clusters is None else clusters[rows])
    sizes, ordered = counts.sum(axis=1), ratings.scale.ordered
    values = (
        unbiased_variance(counts)
        if ordered
        else 1 - (counts * (counts - 1)).sum(axis=1) / sizes / (sizes - 1)
    )
    within = words.total(values) / words.texts
    elsewhere = (values.sum() - words.total(values)) / (len(values) - words.texts)
    p_values = adjusted(words.p_higher(values))
    found = np.flatnonzero((p_values <= _FALSE_DISCOVERIES) & (within >= _RATIO_THAT_MATTERS * elsewhere))
    if not len(found):
        return []
    middle = _only_middle(words, values, mean_step(shares_of(counts))) & ordered
    chosen: list[ContestedWord] = []
    covered: list[Ints] = []
    at_least = within - elsewhere - 3 * values.std() / np.sqrt(words.texts)
    for word in sorted(
        found, key=lambda at: (-round(at_least[at], 9), " " in words.names[at], words.names[at])
    ):
        own = words.text[words.word == word]
        if all(np.isin(own, each).mean() < _SAME_TEXTS for each in covered):
            covered.append(own)
            examples = rows[own[np.argsort(-values[own] * np.sqrt(sizes[own]), kind="stable")[:3]]]
            figures = float(within[word]), float(elsewhere[word]), float(p_values[word]), bool(middle[word])
            chosen.append(ContestedWord(words.names[word], len(own), *figures, tuple(examples.tolist())))
        if len(chosen) == _MOST_WORDS:
            break
    return chosen


def _texts(ratings: Ratings, seed: int) -> pl.DataFrame:
    """The `row` and the `text` of each item that has two ratings, once for each wording."""
    rows = np.flatnonzero(ratings.sizes > 1)
    if (size := ratings.items["text"].str.len_bytes().to_numpy()[rows].sum()) > _MOST_CHARACTERS:
        rows = rows[np.random.default_rng(seed).random(len(rows)) < _MOST_CHARACTERS / size]
    texts = pl.DataFrame({"row": rows, "text": ratings.items["text"].gather(rows)})
    text = pl.col("text").str.to_lowercase().str.replace_all("\u2019", "'", literal=True).str.strip_chars()
    return texts.with_columns(text).filter(pl.col("text") != "", pl.col("text").is_first_distinct())


def _numbered(texts: pl.Series) -> tuple[Ints, Ints, pl.Series]:
    """Each word's position among the spellings, its text, and the spellings."""
    # The pattern is slow, so it meets each distinct token once.
    split = texts.str.split(" ")
    token, tokens = distinct(split.explode())
    words = tokens.str.extract_all(_WORD)
    number, spelling = distinct(words.explode().drop_nulls())
    sizes = words.list.len().to_numpy().astype(np.intp)
    times = sizes[token]
    places = np.repeat(sizes.cumsum()[token] - times.cumsum(), times) + np.arange(times.sum())
    return (
        number.astype(np.int64)[places],
        np.arange(len(texts)).repeat(split.list.len()).repeat(times),
        spelling,
    )


class _Words:
    """The words that enough texts hold and enough lack, and a pair of `word` and `text` for each meeting."""

    def __init__(self, texts: pl.Series, clusters: Ints | None) -> None:
        first, text, spelling = _numbered(texts)
        # A pair's number has a digit for each word.
        base = len(spelling)
        is_common = np.bincount(first, minlength=base)[first] >= FEWEST_TEXTS
        is_pair = is_common[:-1] & is_common[1:] & (text[:-1] == text[1:])
        number = np.r_[first[is_common], ((first[:-1] + 1) * base + first[1:])[is_pair]]
        held = np.sort(number * len(texts) + np.r_[text[is_common], text[1:][is_pair]])
        number, text = np.divmod(held[np.diff(held, prepend=-1) > 0], len(texts))
        starts = np.flatnonzero(np.diff(number, prepend=-1))
        sizes, self.names = np.diff(starts, append=len(number)), list[str]()
        kept = (sizes >= FEWEST_TEXTS) & (sizes <= len(texts) - FEWEST_TEXTS)
        for at in np.flatnonzero(kept):
            before, last = divmod(int(number[starts[at]]), base)
            parts = [spelling[before - 1], spelling[last]] if before else [spelling[last]]
            kept[at] = not _FUNCTION_WORDS.issuperset(parts)
            self.names += [" ".join(parts)] * int(kept[at])
        self.texts, self.text, self.clusters = sizes[kept], text[np.repeat(kept, sizes)], clusters
        self.word = np.repeat(np.arange(len(self.names)), self.texts)

    def total(self, values: Floats) -> Floats:
        return np.bincount(self.word, values[self.text], len(self.names)).astype(float)

    def p_higher(self, values: Floats) -> Floats:
        """Against texts drawn at random. Their sum is skewed, so it goes by a gamma of the same moments."""
        if values.std() < 1e-9:
            return np.ones(len(self.names))
        scores = (values - values.mean()) / values.std()
        effect, share = self._design_effect(scores), self.texts / len(scores)
        z = self.total(scores) / np.sqrt(effect * self.texts * (1 - share))
        # Most texts would give a sum that is skewed the other way.
        skew = (scores**3).mean() * (1 - 2 * share) / np.sqrt(self.texts / effect * (1 - share))
        shape = 4 / np.maximum(skew, 0.01) ** 2
        return gammaincc(shape, np.maximum(shape + z * np.sqrt(shape), 0))

    def _design_effect(self, scores: Floats) -> Floats | float:
        """Kish's 1 + (m - 1) r, where a word's texts come m to a cluster, whose items correlate by r."""
        if self.clusters is None:
            return 1.0
        sizes, sums = np.bincount(self.clusters), np.bincount(self.clusters, scores)
        correlation = np.clip((sums @ sums - len(scores)) / max(sizes @ (sizes - 1), 1), 0, 1)
        cells, times = np.unique(self.word * len(sizes) + self.clusters[self.text], return_counts=True)
        return 1 + (np.bincount(cells // len(sizes), times**2) / self.texts - 1) * correlation


def _only_middle(words: _Words, values: Floats, means: Floats) -> Bools:
    """Whether the texts' means explain most of each word's excess."""
    powers = np.vander((means - means.mean()) / max(means.std(), 1e-9), 5)
    rest = values - powers @ np.linalg.lstsq(powers, values, rcond=None)[0]
    return 2 * words.total(rest) < words.total(values - values.mean())
