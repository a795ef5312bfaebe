"""Each item's disagreement: as observed, and as estimated for all the raters who might have been asked."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from dissensus.core.arrays import Floats, Ints
from dissensus.core.cores import thread_map
from dissensus.core.predictions import Mixture
from dissensus.core.progress import track
from dissensus.core.scale import Scale
from dissensus.stats import shares as summaries
from dissensus.stats.dirichlet import posterior
from dissensus.stats.dirichlet.draws import Draws, Pool
from dissensus.stats.patterns import Patterns

COVERAGE = 0.9

_PRECISION = 1e6
_DRAWS_IN_ALL = 400_000
_DRAWS_AN_ITEM = (200, 2000)
_DRAWS_AT_ONCE = 50_000
_FEW_BATCHES = 10
_SET_BY_LUMPS = ("entropy", "minority_share")
# The second highest of so many draws is their 95th percentile.
_CENTRES = 39


@dataclass(frozen=True, eq=False)
class ItemEstimates:
    """A row for each row of counts.

    Attributes:
        measures: By name, rows by (estimate, low, high).
        p_disagree: The chance that a new panel is not unanimous.
        p_polarised: The chance that the true shares are `two_camps`; 0 on a nominal scale.
        p_majority: The chance that most raters choose the level of the cut or a higher one.
    """

    measures: dict[str, Floats]
    shares: Floats
    p_disagree: Floats
    p_polarised: Floats
    p_majority: Floats | None


def measures_of(scale: Scale) -> list[str]:
    return ["mean", "variance", "opposition"] * scale.ordered + ["entropy", "minority_share"]


def observed(counts: Ints, scale: Scale) -> dict[str, Floats]:
    """Each of `measures_of(scale)`, taking the panel at its word."""
    shares = summaries.shares_of(counts)
    unordered = {"entropy": summaries.entropy(shares), "minority_share": 1 - shares.max(axis=-1)}
    if not scale.ordered:
        return unordered
    return {
        "mean": shares @ scale.values,
        "variance": summaries.unbiased_variance(counts),
        "opposition": summaries.opposition(shares, scale),
    } | unordered


def estimate_items(
    prior: Mixture,
    counts: Floats | Ints,
    scale: Scale,
    measures: Sequence[str],
    *,
    panel_size: int = 2,
    cut_step: int | None = None,
    seed: int = 0,
) -> ItemEstimates:
    """Posterior means, and 90% intervals by simulation, of some of `measures_of(scale)` and `scale.columns`.

    An interval is uncertain about who else might have rated the item, and takes the prior as known.
    """
    of_item: Ints | slice = slice(None)
    if prior.is_uniform:
        # Reversed, the unrated come last, so that they change nothing for the others.
        patterns = Patterns.of(counts)
        counts, of_item = patterns.counts[::-1], len(patterns.counts) - 1 - patterns.of_item
        prior = prior[: len(counts)]
    drawn_rows = counts.any(axis=1).sum() if prior.is_uniform else len(counts)
    draws = int(np.clip(_DRAWS_IN_ALL // max(drawn_rows, 1), *_DRAWS_AN_ITEM))
    pool = Pool.shared_by(prior, scale, draws, np.random.default_rng(seed))
    rows = max(1, _DRAWS_AT_ONCE // draws)
    bounds = {name: np.empty((len(counts), 3)) for name in measures}
    shares, (disagree, polarised, majority) = np.empty(counts.shape), np.zeros((3, len(counts)))

    def work_out(start: int) -> int:
        part = slice(start, start + rows)
        belief = posterior.update(prior[part], counts[part])
        drawn = Draws.of(belief, scale, draws, np.random.default_rng([seed, start, 1]), pool)
        shares[part], disagree[part] = (
            posterior.expected_shares(belief),
            posterior.p_disagree(belief, panel_size),
        )
        for name in measures:
            bounds[name][part] = _with_interval(*_measure(name, belief, shares[part], drawn, scale))
        if lumpy := [name for name in measures if name in _SET_BY_LUMPS]:
            # A few ratings cannot tell a Dirichlet's lumpy draws from its smooth mean. Allow for both.
            centres = drawn.centres(belief, _CENTRES)
            for name in lumpy:
                high = bounds[name][part, 2]
                np.maximum(high, np.sort(getattr(centres, name)(), axis=1)[:, -2], out=high)
        if scale.ordered and len(scale) > 1:
            polarised[part] = drawn.two_camps().mean(axis=1)
        if cut_step is not None:
            majority[part] = posterior.p_majority(belief, cut_step)
        return len(belief)

    starts = range(0, len(counts), rows)
    # Finding the libraries' thread pools takes as long as a batch does.
    limit = threadpool_limits(1) if len(starts) > _FEW_BATCHES else nullcontext()
    with track("Estimating items", len(counts)) as advance, limit:
        for done in thread_map(work_out, starts):
            advance(done)
    return ItemEstimates(
        {name: values[of_item] for name, values in bounds.items()},
        shares[of_item],
        disagree[of_item],
        polarised[of_item],
        None if cut_step is None else majority[of_item],
    )


def _measure(name: str, belief: Mixture, shares: Floats, drawn: Draws, scale: Scale) -> tuple[Floats, Floats]:
    """The posterior mean, in closed form where there is one, and the draws."""
    match name:
        case "mean":
            return shares @ scale.values, drawn.mean()
        case "variance":
            return posterior.expected_variance(belief), drawn.variance()
        case "opposition":
            return posterior.expected_opposition(belief, scale), drawn.opposition()
        case "entropy" | "minority_share":
            values = drawn.entropy() if name == "entropy" else drawn.minority_share()
            return values.mean(axis=1), values
        case _:
            step = scale.columns.index(name)
            return shares[:, step], drawn.share(step)


def _with_interval(estimate: Floats, values: Floats) -> Floats:
    tail, draws = (1 - COVERAGE) / 2, values.shape[1]
    # A new draw falls below the k-th of n with a chance of k / (n + 1).
    ranks = np.rint(np.array([tail, 1 - tail, COVERAGE]) * (draws + 1)).astype(int) - 1
    low, high, high_from_zero = np.sort(values, axis=1)[:, ranks].T
    # Rounding outwards lets an interval reach zero, which a Dirichlet never draws. It then leaves out no
    # lower tail, so the whole of what it leaves out lies above.
    high = np.where((low >= 0) & (low < 1 / _PRECISION), high_from_zero, high)
    low = np.floor(np.minimum(low, estimate) * _PRECISION) / _PRECISION
    return np.column_stack([estimate, low, np.ceil(np.maximum(high, estimate) * _PRECISION) / _PRECISION])
