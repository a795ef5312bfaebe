"""The back-test: what `estimate` and `plan` would have saved on ratings that are already in."""

from typing import Unpack

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.options import ReadOptions, Source
from dissensus.core.predictions import Mixture
from dissensus.core.progress import log, track
from dissensus.core.ratings import ANONYMOUS, Ratings
from dissensus.reading import as_ratings
from dissensus.stats.spending.backtest import Backtest, deal
from dissensus.stats.spending.planning import Goal
from dissensus.stats.splits import split
from dissensus.workflows.spending.plan import require_whole
from dissensus.workflows.spending.prior import FEWEST_ITEMS_TO_LEARN, prior_for
from dissensus.workflows.spending.replay_result import Replay, Setup, summarise

_FEWEST_ON_SALE, _MOST_ON_SALE = 4, 10
_FEWEST_JUDGES = 3
_FEWEST_REPLAYED, _MOST_REPLAYED = 20, 10_000
_MOST_TRAINING_ITEMS = 3000
_MOST_ORDERS, _ITEMS_IN_ALL_ORDERS = 20, 20_000
_MOST_ROUNDS = 20
_SPENDING = (0, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 10)


def replay(
    source: "Source | Ratings",
    *,
    cut: str | float | None = None,
    rounds: int = 3,
    training: "Source | Ratings | None" = None,
    encoder: str | None = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Replay:
    """Hide most ratings, buy them back under each policy, and judge on ratings that no policy could buy.

    Args:
        source: Items with many ratings: seven at the least, and better twenty.
        cut: Judge the decision whether most raters choose this level or above, not the distributions.
        rounds: Into how many equal parts the budget is cut, each planned after the last one's ratings are in.
        training: Other items for the model to learn from. Without them, half of `source` is set aside.
    """
    require_whole("--rounds", rounds, 1)
    if rounds > _MOST_ROUNDS:
        raise DissensusError(f"--rounds takes at most {_MOST_ROUNDS}, not {rounds}.")
    ratings = as_ratings(source, options)
    goal = Goal(ratings.scale.ordered, None if cut is None else ratings.scale.cut_step(cut))
    rng = np.random.default_rng(seed)
    on_sale = _on_sale(ratings.counts.sum(axis=1))
    panel = 5 if on_sale > 5 else 3
    if training is None:
        learnt, replayed = _set_aside(ratings, on_sale, seed)
    else:
        learnt, replayed = (
            _without_overlap(as_ratings(training, options, like=ratings.schema), ratings),
            ratings,
        )
    replayed = _sample(replayed.rated(on_sale + _FEWEST_JUDGES), _MOST_REPLAYED, rng)
    if len(replayed) < _FEWEST_REPLAYED or len(learnt) < FEWEST_ITEMS_TO_LEARN:
        raise DissensusError(
            f"A replay needs {FEWEST_ITEMS_TO_LEARN} items to learn from and {_FEWEST_REPLAYED} others with "
            f"{on_sale + _FEWEST_JUDGES} ratings or more; there are {len(learnt)} and {len(replayed)}. "
            "Rate more items."
        )
    log.info(f"Replaying {len(replayed):,} items, with a model that learns from {len(learnt):,} others.")

    learnt = _with_counts(learnt, deal(learnt.counts, panel, rng)[-1])
    hidden = _with_counts(replayed, np.zeros_like(replayed.counts))
    prior = prior_for(learnt.join(hidden), None, encoder, seed)[len(learnt) :]
    setup = Setup(
        cut=None if goal.cut_step is None else ratings.scale.levels[goal.cut_step],
        rounds=int(rounds),
        items=len(replayed),
        orders=min(_MOST_ORDERS, _ITEMS_IN_ALL_ORDERS // len(replayed)),
        on_sale=on_sale,
        judges=int(np.median(replayed.counts.sum(axis=1))) - on_sale,
        panel=panel,
        training_items=len(learnt),
        training_ratings=learnt.table.height,
    )
    errors = _buy_back(prior, replayed.counts, learnt.counts, goal, setup, rng)
    return summarise(setup, errors, replayed.units.groups, seed)


def _on_sale(sizes: Ints) -> int:
    """How many of an item's ratings can be bought back, given what the well-rated items typically have."""
    fewest = _FEWEST_ON_SALE + _FEWEST_JUDGES
    enough = sizes[sizes >= fewest]
    if len(enough) < _FEWEST_REPLAYED:
        raise DissensusError(
            f"A replay needs at least {_FEWEST_REPLAYED} items with {fewest} ratings or more, some to buy "
            f"back and the rest to judge by; this file has {len(enough)}. Have a random sample of items "
            "rated 10 to 20 times each."
        )
    return min(_MOST_ON_SALE, int(np.median(enough)) - _FEWEST_JUDGES)


def _set_aside(ratings: Ratings, on_sale: int, seed: int) -> tuple[Ratings, Ratings]:
    """Items to learn from and to replay. Those with too few ratings to replay are the first to teach."""
    groups = ratings.units.groups
    able = ratings.counts.sum(axis=1) >= on_sale + _FEWEST_JUDGES
    teachers = min(len(ratings) / 2, _MOST_TRAINING_ITEMS)
    share = float(np.clip((teachers - (~able).sum()) / able.sum(), 0, 1))
    replayed = np.flatnonzero(able)[split(groups[able], (share, 1 - share), seed)[1]]
    learnt = ratings.take(~np.isin(groups, groups[replayed]))
    return _sample(learnt, _MOST_TRAINING_ITEMS, np.random.default_rng(seed)), ratings.take(replayed)


def _without_overlap(training: Ratings, replayed: Ratings) -> Ratings:
    shared = np.isin(training.units.groups, replayed.units.groups)
    if shared.any():
        warn(f"{shared.sum():,} training items are also replayed, so the model does not learn from them.")
    return training.take(~shared)


def _sample(ratings: Ratings, most: int, rng: np.random.Generator) -> Ratings:
    return ratings if len(ratings) <= most else ratings.take(rng.permutation(len(ratings)) < most)


def _with_counts(ratings: Ratings, counts: Ints) -> Ratings:
    item, step = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])
    table = pl.DataFrame({"item": item, "rater": np.full(len(item), ANONYMOUS), "step": step}).cast(pl.Int32)
    return Ratings(ratings.scale, ratings.units, table, receipt=ratings.receipt)


def _buy_back(
    prior: Mixture, counts: Ints, training: Ints, goal: Goal, setup: Setup, rng: np.random.Generator
) -> dict[str, dict[float, Floats]]:
    """By policy and by ratings spent an item: each item's error, averaged over the shuffles."""
    spending = sorted({setup.on_sale, *(spent for spent in _SPENDING if spent < setup.on_sale)})
    errors: dict[str, dict[float, Floats]] = {}
    with track("Buying ratings back", setup.orders * len(spending)) as advance:
        for _ in range(setup.orders):
            test = Backtest(prior, counts, goal, setup.on_sale, rng)
            for spent in spending:
                found = {"raw": test.raw(int(spent))} if spent >= 1 and spent % 1 == 0 else {}
                found |= {"even": test.even(spent), "one_round": test.planned(spent, 1)}
                if spent == 0:
                    found["constant"] = test.constant(training)
                if setup.rounds > 1:
                    found["rounds"] = test.planned(spent, setup.rounds)
                for policy, error in found.items():
                    curve = errors.setdefault(policy, {})
                    curve[spent] = curve.get(spent, 0.0) + error / setup.orders
                advance(1)
    return errors
