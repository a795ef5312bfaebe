"""Each item's distribution, from what is known of it and the ratings that it has so far."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from dissensus.core.criteria import Criteria
from dissensus.core.cuts import Cut
from dissensus.core.errors import check_seed
from dissensus.core.messages import counted, option
from dissensus.core.options import PathArg, ReadOptions, Source
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.core.redaction import Aliases
from dissensus.jobs.prior import Evidence, goals_for, open_inputs, weigh
from dissensus.models.fitting import EncoderArg
from dissensus.models.model import Model, Models
from dissensus.render.blocks import Block, Finding, Note, Table
from dissensus.render.numbers import share
from dissensus.render.result import Result, reported
from dissensus.stats.dirichlet.items import estimate_items
from dissensus.stats.spending import labels
from dissensus.stats.spending.forecast import of_posterior
from dissensus.stats.spending.planning import Goal

_SUMMARIES = ("mean", "variance", "opposition")
_SPREADS = ("variance", "opposition", "p_disagree")
_LARGEST_PANEL, _SHOWN_PANELS = 20, (1, 3, 5, 9, 15)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Estimates(Result, Predictions):
    """Predictions that have seen the ratings, and what to expect of their labels.

    Attributes:
        accuracy: The expected share of right labels. No expectation is given unless raters' spread is known.
        miss_cost: None where the threshold is that of the best expected F1.
        by_pool: With a cut: the labels, judged by the whole pool's majority.
        by_panel: The same, judged by the majority of so many new raters, as a user would check them.
    """

    title = "Each item's label and distribution"

    ratings: Ratings
    accuracy: float | None
    cut: str | None = None
    miss_cost: float | None = None
    threshold: float | None = None
    by_pool: labels.Expected | None = None
    by_panel: Mapping[int, labels.Expected] | None = None

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.to_polars()}"

    @property
    def answer(self) -> Finding:
        items, found = counted(len(self), "item"), self.by_pool
        if self.cut is None:
            expected = f"Expect {share(self.accuracy)} of the labels to be the whole pool's commonest choice."
            headline = f"Labelled {items} with the level that most raters would choose."
            return Finding(headline, expected * (self.accuracy is not None))
        yes = (self.items["label"] == "yes").sum()
        headline = f"Labelled {yes:,} of {items} yes: most raters would choose {self.cut} or above."
        if found is None:
            return Finding(headline)
        truly = f"about {counted(round(found.yes_items), 'item')} that the whole pool would call yes"
        if not yes:
            return Finding(headline, f"That misses {truly}." * bool(round(found.yes_items)))
        return Finding(
            headline,
            f"Expect {share(found.precision)} of them to be right (precision). They hold "
            f"{share(found.recall)} of {truly} (recall).",
        )

    def blocks(self) -> Iterator[Block]:
        if self.by_panel and self.by_pool and self.by_pool.precision is not None:
            yield "A small panel errs too, so what you find on checking the labels depends on its size:"
            judged = [*(self.by_panel[size] for size in _SHOWN_PANELS), self.by_pool]
            yield Table(
                ["New raters", *map(str, _SHOWN_PANELS), "The whole pool"],
                [
                    ["Precision", *(share(each.precision) for each in judged)],
                    ["Recall", *(share(each.recall) for each in judged)],
                ],
            )
        if overturned := self._overturned:
            yield f"For {counted(overturned, 'item')}, marked recheck, the label overturns the vote."
        if self.threshold is not None:
            reason = (
                f"which gives the best expected F1. To weigh a miss yourself, give {option('miss_cost')}"
                if self.miss_cost is None
                else f"since a false alarm costs 1 and a miss {self.miss_cost:g}"
            )
            yield Note(f"The label is yes where p_majority reaches {self.threshold:.3g}, {reason}.")

    def figures(self) -> dict[str, Any]:
        nothing = dict.fromkeys(each.name for each in fields(labels.Expected))
        return {
            "items": len(self),
            "cut": self.cut,
            "miss_cost": self.miss_cost,
            "threshold": self.threshold,
            "labels": dict(self.items["label"].value_counts().sort("label").iter_rows()),
            "recheck": self._overturned,
            "expected": {"accuracy": self.accuracy} | (asdict(self.by_pool) if self.by_pool else nothing),
            "expected_by_panel": [{"raters": n} | asdict(each) for n, each in (self.by_panel or {}).items()],
        }

    def hiding(self, aliases: Aliases) -> Self:
        hidden = super().hiding(aliases)
        return replace(hidden, items=self.items.with_columns(*hidden.ratings.items))

    @property
    def _overturned(self) -> int:
        return int(self.items["recheck"].sum()) if "recheck" in self.items.columns else 0


@reported
def estimate(
    source: "Source | Ratings | Criteria[Ratings]",
    *,
    model: Model | Models | PathArg | None = None,
    cut: Cut = None,
    miss_cost: float | None = None,
    encoder: EncoderArg = None,
    ignore_raters: bool = False,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Estimates | Criteria[Estimates]:
    """Estimate the shares that each item would get from the whole pool of raters, and label it.

    Args:
        source: Items with any number of ratings, none included.
        model: A model of the default method, or its folder. Without one, it is fitted on `source`.
        cut: A level, for `p_majority`: the chance that most raters choose it or a higher one.
        miss_cost: How many false alarms a miss costs. Without it, `label` has the best expected F1.
        encoder: For the model that is fitted when none is given.
        ignore_raters: Count every rating as it stands, whoever gave it.

    Returns:
        Predictions, whose table ends with `label`, `confidence`, `recheck`, `rated` (the number of ratings)
        and 90% intervals, such as `low_mean` and `high_mean`. They are about the raters who were not asked.

    >>> import dissensus, polars as pl
    >>> texts = [f"{word} reply {n}" for n in range(15) for word in ("kind", "cruel")] + ["cruel reply"]
    >>> ratings = pl.DataFrame({"text": texts, "ratings": [[0, 0, 0], [1, 1, 1]] * 15 + [[]]})
    >>> unrated = dissensus.estimate(ratings, encoder="none").to_polars().row(-1, named=True)
    >>> unrated["rated"], unrated["label"]
    (0, '1')
    """
    check_seed(seed)
    study, models = open_inputs(source, model, encoder, options)
    goals = goals_for(study, cut, miss_cost)
    evidence = weigh(study, models, encoder, seed, ignore_raters)
    found = {name: _estimates(evidence[name], goals[name], miss_cost is not None, seed) for name in study}
    return Criteria(found).unwrapped()


def _estimates(evidence: Evidence, goal: Goal, has_cost: bool, seed: int) -> Estimates:
    ratings, scale = evidence.ratings, evidence.ratings.scale
    summaries = _SUMMARIES if scale.ordered else ()
    found = estimate_items(
        evidence.prior,
        evidence.counts,
        scale,
        [*scale.columns, *summaries],
        panel_size=evidence.panel_size,
        cut_step=goal.cut_step,
        seed=seed,
    )
    ends = [
        pl.Series(f"{end}_{name}", values[:, column])
        for name, values in found.measures.items()
        for column, end in ((1, "low"), (2, "high"))
    ]
    mean, variance, opposition = (found.measures[name][:, 0] if summaries else None for name in _SUMMARIES)
    decision: dict[str, Any] = {}
    if (chance := found.p_majority) is None or goal.cut_step is None:
        steps = found.shares.argmax(axis=1)
        label = pl.Series(scale.levels).gather(steps)
        confidence = labels.p_commonest(evidence.prior, evidence.counts, scale, steps, seed)
        recheck = ratings.counts[np.arange(len(steps)), steps] < ratings.counts.max(axis=1)
    else:
        threshold = goal.threshold if has_cost else labels.best_f1_threshold(chance)
        of_panels = partial(labels.p_panel_majority, cut_step=goal.cut_step, most=_LARGEST_PANEL)
        yes, by_panel = chance >= threshold, of_posterior(of_panels, evidence.prior, evidence.counts).T
        decision = {
            "cut": scale.levels[goal.cut_step],
            "miss_cost": goal.miss_cost if has_cost else None,
            "threshold": threshold,
            "by_pool": labels.Expected.of(yes, chance),
            "by_panel": {n: labels.Expected.of(yes, each) for n, each in enumerate(by_panel, 1)},
        }
        label = pl.Series(["no", "yes"]).gather(yes.astype(int))
        confidence = np.where(yes, chance, 1 - chance)
        recheck = labels.vote_margin(ratings.counts, goal.cut_step) * np.where(yes, 1, -1) < 0
    rated = ratings.sizes
    items = ratings.items.with_columns(label=label, confidence=confidence, recheck=recheck, rated=rated)
    estimates = Estimates(
        scale,
        (items if rated.any() else items.drop("recheck")).with_columns(ends),
        ratings=ratings,
        accuracy=float(confidence.mean()),
        **decision,
        shares=found.shares,
        mean=mean,
        variance=variance,
        opposition=opposition,
        p_disagree=found.p_disagree,
        p_majority=found.p_majority,
        panel_size=evidence.panel_size,
        unfamiliar=evidence.unfamiliar,
    )
    if evidence.knows_spread:
        return estimates
    unknown: dict[str, Any] = dict.fromkeys(("accuracy", "by_pool", "by_panel", *_SPREADS))
    items = estimates.items.with_columns(each.clear(len(each)) for each in ends)
    return replace(estimates, items=items, blank=_SPREADS if summaries else ("p_disagree",), **unknown)
