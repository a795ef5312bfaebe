"""Among many tests, some pass by luck. This is the one allowance for that."""

from typing import Literal

import numpy as np

from dissensus.core.arrays import Floats

Method = Literal["bh", "by", "holm"]


def adjusted(p_values: Floats, method: Method = "bh") -> Floats:
    """P-values that allow for their number. A NaN is no test, and stays NaN.

    `bh` holds the share of false discoveries (Benjamini and Hochberg 1995), `by` holds it under any
    dependence (Benjamini and Yekutieli 2001), and `holm` holds the chance of even one (Holm 1979).
    scipy.stats has the first two, but takes a second to import.

    >>> adjusted(np.array([0.01, 0.04, np.nan, 0.03])).round(2).tolist()
    [0.03, 0.04, nan, 0.04]
    """
    tests = int(np.count_nonzero(~np.isnan(p_values)))
    order, ranks = np.argsort(p_values, kind="stable")[:tests], np.arange(1, tests + 1)
    if method == "holm":
        rising = np.maximum.accumulate(p_values[order] * ranks[::-1])
    else:
        factor = tests * (np.sum(1 / ranks) if method == "by" else 1)
        rising = np.minimum.accumulate((p_values[order] * factor / ranks)[::-1])[::-1]
    result = np.full(len(p_values), np.nan)
    result[order] = np.minimum(rising, 1)
    return result
