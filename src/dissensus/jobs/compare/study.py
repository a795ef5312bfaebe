"""A study's figures: each split's scores, their summary and the paired differences."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import combinations, compress, permutations
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats
from dissensus.core.estimate import Estimate
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.models.constant import Constant
from dissensus.stats import differences
from dissensus.stats.differences import Differences
from dissensus.stats.intervals import influences
from dissensus.stats.scoring.ceiling import Ceiling
from dissensus.stats.scoring.metrics import (
    HIGHER_IS_BETTER,
    IN_PROSE,
    TITLES,
    Scorer,
    chief_among,
    is_better,
    outcome,
    value_range,
    without_meaning,
)

CONSTANT = "constant"
CEILING = "ceiling"
_FEW_SEEDS = (2, 3)


@dataclass(frozen=True, eq=False)
class Run:
    """One method's predictions for one split's test items, and its disagree threshold."""

    predictions: Predictions
    threshold: float | None


@dataclass(frozen=True, eq=False)
class SplitResult:
    seed: int
    training_items: int
    validation_items: int
    test: Ratings
    constant: Constant
    runs: dict[str, Run]
    ceiling: Ceiling

    @cached_property
    def scorers(self) -> dict[str, Scorer]:
        return {CONSTANT: self.constant.scorer(self.test)} | {
            name: Scorer(self.test.counts, run.predictions, run.threshold) for name, run in self.runs.items()
        }

    @cached_property
    def scores(self) -> dict[str, dict[str, float]]:
        scores = {name: scorer() for name, scorer in self.scorers.items()}
        del scores[CONSTANT]["label_agreement"]
        return scores | {CEILING: self.ceiling.scores}

    @cached_property
    def in_hindsight(self) -> dict[str, float]:
        """The scores of the best constant for the test items themselves."""
        return Constant.fit(self.test.counts, self.test.scale).scorer(self.test)()


@dataclass(frozen=True)
class Spread:
    """A score over the seeds. One seed has no standard deviation."""

    mean: float
    std: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The rows are `constant`, each method and `ceiling`; a row has only the metrics that it supports.

    Attributes:
        ratings: Every item of the study.
        setups: Each method's encoder and settings.
        given: The parts by name, where the user's files made the split and seeds differ only in training.
    """

    ratings: Ratings
    splits: list[SplitResult]
    setups: dict[str, dict[str, Any]]
    given: Mapping[str, Ratings]

    @cached_property
    def scores(self) -> dict[str, dict[str, Spread]]:
        """Row to metric to its mean and standard deviation over the seeds."""
        return {
            row: {
                metric: Spread(float(values.mean()), float(values.std(ddof=1)) if len(values) > 1 else None)
                for metric, values in by_metric.items()
            }
            for row, by_metric in self._by_seed.items()
        }

    @property
    def metrics(self) -> list[str]:
        return [name for name in TITLES if any(name in self.scores[row] for row in self.splits[0].scorers)]

    @cached_property
    def differences(self) -> dict[tuple[str, str], dict[str, Estimate]]:
        """For each ordered pair of rows, the first's score less the second's, with a paired 95% interval."""
        return {
            (first, second): {
                metric: self._possible(first, second, metric)
                for metric in self._by_seed[first]
                if metric in self._by_seed[second]
            }
            for first, second in permutations(self.splits[0].scorers, 2)
        }

    def best(self, metric: str) -> str:
        """The row with the best mean, the ceiling aside."""
        sign = 1 if metric in HIGHER_IS_BETTER else -1
        rows = [row for row in self.splits[0].scorers if metric in self.scores[row]]
        return max(rows, key=lambda row: sign * self.scores[row][metric].mean)

    def verdict(self, first: str, second: str, metric: str) -> str:
        """Whether the first row is "better" or "worse" than the second, or the difference "unclear".

        To beat the constant, a method must also score better than any constant could on the test items.
        """
        if (metric, frozenset((first, second))) not in self._clear:
            return "unclear"
        found = outcome(metric, self.differences[first, second][metric])
        ahead, behind = (first, second) if found == "better" else (second, first)
        if found != "unclear" and behind == CONSTANT:
            best_constant = float(np.mean([split.in_hindsight[metric] for split in self.splits]))
            return found if is_better(metric, self.scores[ahead][metric].mean, best_constant) else "unclear"
        return found

    @cached_property
    def not_judged(self) -> dict[str, str]:
        """The metrics that mean nothing on these ratings, each with the reason."""
        return without_meaning(self.metrics, self.splits[0].test if self.given else self.ratings)

    @cached_property
    def winners(self) -> dict[str, str | None]:
        """For each chief metric, the method that is clearly better than every other row, if one is."""
        return {
            metric: None if self.best(metric) == CONSTANT or self._rivals(metric) else self.best(metric)
            for metric in chief_among({name for row in self.setups for name in self.scores[row]})
        }

    @property
    def answer(self) -> str:
        """Who won, in a sentence for each different outcome."""
        metrics: dict[str, list[str]] = {}
        for metric in self.winners:
            metrics.setdefault(self._standing(metric), []).append(IN_PROSE[metric])
        sentences = [f"On {' and '.join(names)}, {standing}." for standing, names in metrics.items()]
        if len(self.splits) in _FEW_SEEDS and None in self.winners.values():
            sentences.append("So few seeds give very wide intervals: try five.")
        return " ".join(sentences) or "There is no winner: no method predicts shares or a variance."

    @property
    def design(self) -> str:
        first, seeds = self.splits[0], len(self.splits)
        plural = "s" if seeds > 1 else ""
        sizes = (
            f"{first.training_items:,} training, {first.validation_items:,} validation "
            f"and {len(first.test):,} test items"
        )
        unit = "distinct text" if self.ratings.units.design.cluster is None else "cluster"
        if self.given:
            return f"The given split of {sizes}; {seeds} training seed{plural}."
        return f"{seeds} random split{plural} by {unit}, the first into {sizes}."

    @property
    def interval_method(self) -> str:
        if len(self.splits) == 1:
            return (
                "Paired 95% intervals allow for other test texts; one seed cannot show the luck of training."
            )
        if self.given:
            return "Paired 95% intervals allow for other test texts and for other training seeds."
        return "Paired 95% intervals are widened, after Nadeau and Bengio, because the splits share items."

    def to_polars(self) -> pl.DataFrame:
        """A row a method, with `<metric>_mean` and `<metric>_std`."""
        columns = {
            f"{metric}_{part}": [getattr(row.get(metric), part, None) for row in self.scores.values()]
            for metric in self.metrics
            for part in ("mean", "std")
        }
        return pl.DataFrame({"method": list(self.scores)} | columns).cast(dict.fromkeys(columns, pl.Float64))

    def figures(self) -> dict[str, Any]:
        """A ceiling that the ratings cannot support is null."""
        methods = {
            row: {metric: asdict(spread) for metric, spread in scores.items()}
            for row, scores in self.scores.items()
        }
        withheld = [metric for split in self.splits for metric in split.ceiling.withheld]
        methods[CEILING] |= {metric: {"mean": None, "std": None} for metric in withheld}
        return {
            "format_version": 1,
            "items": len(self.ratings),
            "ratings": self.ratings.table.height,
            "scale": list(self.ratings.scale.levels),
            "split": "given" if self.given else "random",
            "answer": self.answer,
            "winners": self.winners,
            "not_judged": self.not_judged,
            "methods": methods,
            "differences": [
                {
                    "method": first,
                    "against": second,
                    "metric": metric,
                    "difference": difference.value,
                    "low": difference.low,
                    "high": difference.high,
                    "verdict": self.verdict(first, second, metric),
                }
                for (first, second), by_metric in self.differences.items()
                for metric, difference in by_metric.items()
            ],
            "seeds": [
                {
                    "seed": split.seed,
                    "training_items": split.training_items,
                    "validation_items": split.validation_items,
                    "test_items": len(split.test),
                    "scores": split.scores | {CEILING: split.ceiling.to_dict()["scores"]},
                }
                for split in self.splits
            ],
            "setups": self.setups,
        }

    @cached_property
    def _by_seed(self) -> dict[str, dict[str, Floats]]:
        return {
            row: {
                metric: np.array([split.scores[row][metric] for split in self.splits])
                for metric in TITLES
                if all(metric in split.scores[row] for split in self.splits)
            }
            for row in self.splits[0].scores
        }

    @cached_property
    def _clear(self) -> set[tuple[str, frozenset[str]]]:
        """The metrics and pairs whose difference stands once the number of pairs is allowed for.

        Those with the constant are a family of their own: they are mostly real, and would carry the others.
        """
        clear: set[tuple[str, frozenset[str]]] = set()
        for metric in self.metrics:
            methods = [row for row in self.setups if metric in self.scores[row]]
            for pairs in (list(combinations(methods, 2)), [(row, CONSTANT) for row in methods]):
                found = Differences.of([(0, 1, self._difference(*pair, metric)) for pair in pairs])
                if len(self.splits) > 1 and not self.given:
                    found = replace(found, freedom=len(self.splits) - 1)
                clear |= {(metric, frozenset(pair)) for pair in compress(pairs, found.clear)}
        return clear

    def _rivals(self, metric: str) -> list[str]:
        """The rows that are not clearly worse than the best."""
        best = self.best(metric)
        others = [row for row in self.splits[0].scorers if row != best and metric in self.scores[row]]
        return [row for row in others if self.verdict(best, row, metric) != "better"]

    def _standing(self, metric: str) -> str:
        best, rivals = self.best(metric), self._rivals(metric)
        methods = [row for row in self.setups if metric in self.scores[row]]
        if self.winners[metric]:
            return f"{best} wins: it is clearly better than " + (
                "every other method and the constant" if len(methods) > 1 else "the constant"
            )
        if all(self.verdict(row, CONSTANT, metric) != "better" for row in methods):
            return "there is no winner: no method is clearly better than the constant"
        named = ", ".join("the constant" if row == CONSTANT else row for row in rivals)
        return f"there is no single winner: {best} leads, but is not clearly better than {named}"

    def _difference(self, first: str, second: str, metric: str) -> Estimate:
        by_seed = self._by_seed[first][metric] - self._by_seed[second][metric]
        if self.given or len(self.splits) == 1:
            scorers = [split.scorers for split in self.splits]
            gaps = [each[first].by_item[metric] - each[second].by_item[metric] for each in scorers]
            by_text = influences(np.mean(gaps, axis=0), self.splits[0].test.units.clusters)
            return differences.on_one_test_set(by_seed, by_text)
        ratio = np.mean([len(split.test) / split.training_items for split in self.splits])
        return differences.across_splits(by_seed, float(ratio))

    def _possible(self, first: str, second: str, metric: str) -> Estimate:
        difference = self._difference(first, second, metric)
        lowest, highest = value_range(metric, self.ratings.scale)
        if len(self.splits) not in _FEW_SEEDS:
            return difference.within(lowest - highest, highest - lowest)
        # Student's t is so wide here that it would put one score, given the other, outside its range.
        one, other = self.scores[first][metric].mean, self.scores[second][metric].mean
        return difference.within(max(lowest - other, one - highest), min(highest - other, one - lowest))
