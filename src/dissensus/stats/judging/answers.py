"""The one answer that a judge's verdicts amount to on each item."""

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.verdicts import Verdicts
from dissensus.stats.judging.panel import Panel
from dissensus.stats.sampling.left_out import deviations
from dissensus.stats.sampling.predictors import columns_of

FEWEST_TO_CALIBRATE = 20
_MOST_LEVELS_FOR_MEDIAN = 7


def answers_of(verdicts: Verdicts, panel: Panel) -> Ints:
    """Its commonest sample or its likeliest level; for a score, the level that it is calibrated to.

    Returns:
        Each item's step: negative where it was not asked, and one past the last where it failed.
    """
    if verdicts.scale is None:
        answers, backing = calibrated_answers(verdicts, panel), verdicts.samples * 1.0
    else:
        shares = np.nan_to_num(verdicts.values)
        answers = np.where(verdicts.answered, likeliest(shares, panel.scale.ordered), -1)
        backing = verdicts.samples * (shares.max(axis=1) if verdicts.kind == "rating" else 1)
        if verdicts.orders:
            answers = _reconciled(answers, verdicts)
    return np.where(verdicts.failures > backing + 1e-3, len(panel.scale), answers)


def likeliest(shares: Floats, ordered: bool) -> Ints:
    """Each row's commonest level. A tie goes to the one nearest the mean or, without order, to the first."""
    steps = np.arange(shares.shape[1])
    tied = shares >= shares.max(axis=1, keepdims=True) - 1e-6
    return np.where(tied, np.abs(steps - (shares @ steps)[:, None]) if ordered else 0, np.inf).argmin(axis=1)


def _reconciled(answers: Ints, verdicts: Verdicts) -> Ints:
    """Where a pair's two orders got different answers: the level between them, or the one nearer a tie."""
    first, second = (likeliest(np.nan_to_num(each.values), True) for each in verdicts.orders)
    centre = (verdicts.values.shape[1] - 1) / 2
    mean = (first + second) / 2
    between = np.where(mean > centre, np.floor(mean), np.ceil(mean)).astype(int)
    return np.where(verdicts.orders[0].answered & verdicts.orders[1].answered, between, answers)


def calibrated_answers(verdicts: Verdicts, panel: Panel) -> Ints:
    """For each item, the level that people give on other items with such a verdict.

    That is their commonest category or their median level. Where verdicts are too fine for each to have many
    items, it is the level nearest their mean.
    """
    scale, rows = panel.scale, np.flatnonzero(verdicts.answered)
    answers = np.full(len(panel), -1)
    if len(rows) < FEWEST_TO_CALIBRATE:
        return answers
    columns, shares = columns_of(verdicts.take(rows), scale.ordered), panel.shares[rows]

    def expected(outcomes: Floats) -> Floats:
        away = deviations(columns, outcomes, np.arange(len(rows)), np.zeros(len(rows), int))
        residuals = outcomes - away
        return away + (residuals.sum(axis=0) - residuals) / (len(rows) - 1)

    if not scale.ordered:
        answers[rows] = expected(shares).argmax(axis=1)
    elif verdicts.scale is not None and len(scale) <= _MOST_LEVELS_FOR_MEDIAN:
        answers[rows] = (expected(shares.cumsum(axis=1)[:, :-1]) < 0.5).sum(axis=1)
    else:
        answers[rows] = (
            expected(shares @ np.arange(len(scale))[:, None])[:, 0].round().clip(0, len(scale) - 1)
        )
    return answers
