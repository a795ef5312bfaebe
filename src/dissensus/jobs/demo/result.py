"""What the demo shows: where people split on held-out words, and how far the model foresaw it."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.jobs.demo.lexicon import CREDIT
from dissensus.models.model import Model
from dissensus.render.blocks import Block, Finding, Note, Table
from dissensus.render.numbers import fixed, percent, whole
from dissensus.stats.shares import unbiased_variance

_SHOWN_AT_EACH_END = 5
_BARS = " ▁▂▃▄▅▆▇█"


@dataclass(frozen=True, eq=False)
class Demo:
    """`held_out` are the ratings of words that the model never saw, and `predicted` what it said of them."""

    folder: Path
    model: Model
    held_out: Ratings
    predicted: Predictions

    @property
    def phrases(self) -> Predictions:
        """The five held-out words that the model expected to divide people most, and the five least."""
        return self.predicted.take(self._shown)

    def summary(self) -> Iterator[Block]:
        yield CREDIT
        yield self._foresight()
        yield Table(
            ["Word", "People\n-4  0  +4", "Model\n-4  0  +4", "Variance:\npeople", "\nmodel"],
            list(self._rows()),
            left=3,
            caption="Its five most and five least divisive words, hits and misses alike:",
        )
        yield Note("Variance is in squared steps. With ten people a word, theirs is a rough figure.")
        yield from self.model.summary()
        yield f"Open {self.folder / 'report.html'} for where raters disagree. Then try words of your own:"
        yield f"  dissensus predict {shlex.quote(str(self.folder / 'model'))} words.txt -o predictions.csv"

    @cached_property
    def _most_divisive_first(self) -> Ints:
        assert self.predicted.variance is not None
        return np.argsort(-self.predicted.variance, kind="stable")

    @property
    def _shown(self) -> Ints:
        return self._most_divisive_first[np.r_[:_SHOWN_AT_EACH_END, -_SHOWN_AT_EACH_END:0]]

    def _foresight(self) -> Finding:
        counts, values = self.held_out.counts, self.held_out.scale.values
        is_split = np.minimum(counts @ (values < 0), counts @ (values > 0)) > 0
        most, *_, least = (
            float(part.mean()) for part in np.array_split(is_split[self._most_divisive_first], 10)
        )
        return Finding(
            f"People split on {percent(most)} of the words that the model expected to divide them most, and "
            f"on {percent(least)} of those that it expected to least.",
            f"Each is a tenth of {whole(len(counts))} words held out at random. People split where some call "
            f"a word negative and others positive, as they do on {percent(is_split.mean())} of all.",
        )

    def _rows(self) -> Iterator[list[str]]:
        phrases, counts = self.phrases, self.held_out.counts[self._shown]
        assert phrases.shares is not None and phrases.variance is not None
        columns = phrases.items["text"], counts, phrases.shares, unbiased_variance(counts), phrases.variance
        for word, seen, shares, *variances in zip(*columns, strict=True):
            yield [word, _histogram(seen), _histogram(shares), *map(fixed, variances)]


def _histogram(shares: Floats | Ints) -> str:
    return "".join(_BARS[round(share / max(shares) * (len(_BARS) - 1))] for share in shares)
