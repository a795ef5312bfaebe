"""The back-test: what `estimate` and `plan` would have saved on ratings that are already in."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.criteria import Criteria
from dissensus.core.cuts import Cut
from dissensus.core.errors import DissensusError, check_seed, warn
from dissensus.core.messages import counted, option
from dissensus.core.options import ReadOptions, Source
from dissensus.core.predictions import Mixture
from dissensus.core.progress import log, track
from dissensus.core.ratings import Ratings
from dissensus.encoders import Encoder
from dissensus.jobs.budget.plan import require_whole
from dissensus.jobs.budget.replay_result import Replay, Setup
from dissensus.jobs.prior import FEWEST_ITEMS_TO_LEARN, encoders_for, goals_for, learn_prior, reads_text
from dissensus.models.fitting import EncoderArg
from dissensus.models.sharing import sharing
from dissensus.reading import read_criteria
from dissensus.render.result import reported
from dissensus.stats.dirichlet.population import fit_population
from dissensus.stats.spending.backtest import Backtest, Shuffle, only, turns
from dissensus.stats.spending.leans import Leans
from dissensus.stats.spending.planning import Goal
from dissensus.stats.spending.savings import WITHOUT_INPUTS, Outcomes, summarise
from dissensus.stats.splits import split

_FEWEST_ON_SALE, _MOST_ON_SALE = 4, 10
_FEWEST_HELD_BACK = 3
_FEWEST_REPLAYED, _MOST_REPLAYED = 20, 10_000
_FEWEST_CLUSTERS = 10
_MOST_TRAINING_ITEMS = 3000
_MOST_ORDERS, _ITEMS_IN_ALL_ORDERS = 10, 10_000
_MOST_ROUNDS = 20
_SPENDING = (0, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 10)


@reported
def replay(
    source: "Source | Ratings | Criteria[Ratings]",
    *,
    cut: Cut = None,
    miss_cost: float | None = None,
    rounds: int = 3,
    training: "Source | Ratings | Criteria[Ratings] | None" = None,
    encoder: EncoderArg = None,
    ignore_raters: bool = False,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Replay | Criteria[Replay]:
    """Hide most ratings, buy them back under each policy, and judge on ratings that no policy could buy.

    Args:
        source: Items with many ratings: seven at the least, and better twenty. With verdicts or features,
            three are enough to say what those save.
        cut: Judge the decision whether most raters choose this level or above, not the distributions.
        miss_cost: How many false alarms a miss costs; one, unless it is given.
        rounds: Into how many equal parts the budget is cut, each planned after the last one's ratings are in.
        training: Other items for the model to learn from. Without them, half of `source` is set aside.
        ignore_raters: Count every rating as it stands, whoever gave it.

    >>> import dissensus, polars as pl
    >>> texts = [f"{word} reply {n}" for n in range(20) for word in ("kind", "cruel")]
    >>> ratings = pl.DataFrame({"text": texts, "ratings": [[0] * 6 + [1], [1] * 6 + [0]] * 20})
    >>> dissensus.replay(ratings, rounds=1, encoder="none").to_polars().columns
    ['policy', 'ratings', 'error', 'low', 'high']
    """
    check_seed(seed)
    require_whole("rounds", rounds, 1)
    if rounds > _MOST_ROUNDS:
        raise DissensusError(f"{option('rounds')} takes at most {_MOST_ROUNDS}, not {rounds}.")
    study = read_criteria(source, options)
    goals, encoders = goals_for(study, cut, miss_cost), encoders_for(study, encoder)
    schemas = {name: ratings.schema for name, ratings in study.items()}
    given = {} if training is None else read_criteria(training, options, like=schemas)
    name_of = {ratings: name for name, ratings in study.items()}

    def replay_one(ratings: Ratings) -> Replay:
        name = name_of[ratings]
        return _replay(ratings, given.get(name), goals[name], int(rounds), encoders, ignore_raters, seed)

    with sharing(encoders, len(study)):
        return study.map(replay_one).unwrapped()


def _replay(
    ratings: Ratings,
    training: Ratings | None,
    goal: Goal,
    rounds: int,
    encoders: tuple[Encoder, ...],
    ignore_raters: bool,
    seed: int,
) -> Replay:
    rng = np.random.default_rng(seed)
    on_sale, needed = _on_sale(ratings)
    panel = min(on_sale, 5 if on_sale > 5 else 3)
    if training is None:
        learnt, replayed = _set_aside(ratings, needed, seed)
    else:
        learnt, replayed = _without_overlap(training, ratings), ratings
    replayed = _sample(replayed.rated(needed), _MOST_REPLAYED, rng)
    if len(replayed) < _FEWEST_REPLAYED or len(learnt) < FEWEST_ITEMS_TO_LEARN:
        raise DissensusError(
            f"A replay needs {FEWEST_ITEMS_TO_LEARN} items to learn from and {_FEWEST_REPLAYED} others with "
            f"{needed} ratings or more; there are {len(learnt)} and {len(replayed)}. Rate more items."
        )
    if (clusters := len(np.unique(replayed.units.clusters))) < _FEWEST_CLUSTERS:
        raise DissensusError(
            f"The items to replay fall in {counted(clusters, 'cluster')}, or groups of copies, and an "
            f"interval takes {_FEWEST_CLUSTERS}. Rate items of more clusters."
        )
    log.info(f"Replaying {len(replayed):,} items, with a model that learns from {len(learnt):,} others.")

    learnt = only(learnt, turns(learnt.item_index, rng) < max(panel, 3))
    both, later = learnt.join(replayed), np.arange(len(learnt), len(learnt) + len(replayed))
    known = only(both, both.item_index < len(learnt))
    prior = learn_prior(known, encoders, seed)
    leans = None if ignore_raters else Leans.fit(known, prior)
    priors = {"even": prior[later]}
    if ratings.units.inputs:
        bare = replace(known, units=replace(known.units, features={}, verdicts=()))
        alone = (
            learn_prior(bare, encoders, seed) if bare.has_text else fit_population(bare.counts, bare.scale)
        )
        priors[WITHOUT_INPUTS] = alone[later]
    setup = Setup(
        cut=None if goal.cut_step is None else ratings.scale.levels[goal.cut_step],
        miss_cost=None if goal.cut_step is None else goal.miss_cost,
        rounds=rounds,
        items=len(replayed),
        clusters=clusters,
        orders=min(_MOST_ORDERS, _ITEMS_IN_ALL_ORDERS // len(replayed)),
        on_sale=on_sale,
        judges=int(np.median(replayed.counts.sum(axis=1))) - on_sale,
        panel=panel,
        training_items=len(learnt),
        training_ratings=learnt.table.height,
        rater_leans=leans is not None,
    )
    outcomes, vote = _buy_back(priors, leans, both.take(later), learnt.counts, goal, setup, rng)
    found = summarise(outcomes, vote, panel, learnt.table.height, replayed.units.clusters, seed)
    model = " and ".join(Path(each.name).name for each in encoders if not each.is_none) or "n-grams"
    return Replay(ratings, goal, setup, model if reads_text(known) else "", found)


def _on_sale(ratings: Ratings) -> tuple[int, int]:
    """How many of an item's ratings can be bought back, and how many it must have to be replayed."""
    sizes = ratings.counts.sum(axis=1)
    # What judges save is a difference between two errors, for which one held-back rating is enough.
    splits = [(_FEWEST_ON_SALE, _FEWEST_HELD_BACK)] + [(2, 1)] * bool(ratings.units.inputs)
    for for_sale, held_back in splits:
        enough = sizes[sizes >= for_sale + held_back]
        if len(enough) >= _FEWEST_REPLAYED:
            on_sale = min(_MOST_ON_SALE, int(np.median(enough)) - held_back)
            return on_sale, on_sale + held_back
    raise DissensusError(
        f"A replay needs at least {_FEWEST_REPLAYED} items with {for_sale + held_back} ratings or more, some "
        f"to buy back and the rest to judge by; this file has {len(enough)}. Have a random sample of items "
        "rated 10 to 20 times each."
    )


def _set_aside(ratings: Ratings, needed: int, seed: int) -> tuple[Ratings, Ratings]:
    """Items to learn from and to replay. Those with too few ratings to replay are the first to teach."""
    groups = ratings.units.clusters
    able = ratings.counts.sum(axis=1) >= needed
    teachers = min(len(ratings) / 2, _MOST_TRAINING_ITEMS)
    share = float(np.clip((teachers - (~able).sum()) / able.sum(), 0, 1))
    replayed = np.flatnonzero(able)[split(groups[able], (share, 1 - share), seed)[1]]
    learnt = ratings.take(~np.isin(groups, groups[replayed]))
    return _sample(learnt, _MOST_TRAINING_ITEMS, np.random.default_rng(seed)), ratings.take(replayed)


def _without_overlap(training: Ratings, replayed: Ratings) -> Ratings:
    clusters = training.join(replayed).units.clusters
    shared = np.isin(clusters[: len(training)], clusters[len(training) :])
    if shared.any():
        warn(
            f"{shared.sum():,} training items are also replayed, or share a cluster with one that is, so the "
            "model does not learn from them."
        )
    return training.take(~shared)


def _sample(ratings: Ratings, most: int, rng: np.random.Generator) -> Ratings:
    return ratings if len(ratings) <= most else ratings.take(rng.permutation(len(ratings)) < most)


def _buy_back(
    priors: dict[str, Mixture],
    leans: Leans | None,
    replayed: Ratings,
    training: Ints,
    goal: Goal,
    setup: Setup,
    rng: np.random.Generator,
) -> tuple[Outcomes, Floats]:
    """The outcomes, and the ratings that each item takes under the raw panel, averaged over the shuffles."""
    spending = sorted({setup.on_sale, *(spent for spent in _SPENDING if spent < setup.on_sale)})
    outcomes: Outcomes = {}
    taken = np.zeros(len(replayed))
    with track("Buying ratings back", setup.orders * len(spending)) as advance:
        for _ in range(setup.orders):
            shuffle = Shuffle(replayed, goal, setup.on_sale, rng)
            taken += setup.panel if goal.cut_step is None else shuffle.ratings_to_settle(setup.panel)
            tests = {policy: Backtest(shuffle, prior, leans) for policy, prior in priors.items()}
            for spent in spending:
                found = {policy: test.even(spent) for policy, test in tests.items()}
                found["one_round"] = tests["even"].planned(spent, 1)
                if setup.rounds > 1:
                    found["rounds"] = tests["even"].planned(spent, setup.rounds)
                if spent == 0:
                    found["constant"] = shuffle.constant(training)
                elif spent % 1 == 0:
                    found["raw"] = shuffle.raw(int(spent))
                for policy, outcome in found.items():
                    curve = outcomes.setdefault(policy, {})
                    curve[spent] = curve.get(spent, 0.0) + outcome / setup.orders
                advance(1)
    return outcomes, taken / setup.orders
