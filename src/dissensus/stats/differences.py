"""95% intervals for the difference between two methods' scores on the same test items."""

import numpy as np
from scipy.special import stdtrit

from dissensus.core.arrays import Floats
from dissensus.core.estimate import Estimate


def across_splits(differences: Floats, test_to_training: float) -> Estimate:
    """The mean difference over two or more random splits of one data set.

    The splits share items, so their differences agree more than fresh samples' would, and a plain paired
    t interval is too narrow. This is Nadeau and Bengio's correction (Machine Learning 52, 2003).
    """
    splits = len(differences)
    variance = (1 / splits + test_to_training) * differences.var(ddof=1)
    return _t_interval(differences.mean(), variance, splits - 1)


def on_one_test_set(differences: Floats, influences: Floats) -> Estimate:
    """The mean difference over training seeds, given what each test text adds to its error.

    Both the choice of items and the luck of training add variance; one seed can show only the first.
    """
    seeds, texts = len(differences), len(influences)
    if texts < 2:
        return Estimate(float(differences.mean()), -np.inf, np.inf)
    from_items = influences @ influences * texts / (texts - 1)
    from_seeds = differences.var(ddof=1) / seeds if seeds > 1 else 0.0
    # Welch and Satterthwaite's degrees of freedom for a sum of two estimated variances.
    denominator = from_items**2 / (texts - 1) + from_seeds**2 / max(seeds - 1, 1)
    variance = from_items + from_seeds
    return _t_interval(differences.mean(), float(variance), variance**2 / denominator if denominator else 1.0)


def _t_interval(mean: float, variance: float, degrees_of_freedom: float) -> Estimate:
    margin = stdtrit(degrees_of_freedom, 0.975) * np.sqrt(variance)
    return Estimate(float(mean), float(mean - margin), float(mean + margin))
