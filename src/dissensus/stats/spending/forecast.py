"""The error that an item can expect after 0, 1, 2... more ratings, given its mixture."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import betainc, betaln

from dissensus.core.arrays import Floats, Ints
from dissensus.core.cores import thread_map
from dissensus.core.predictions import Mixture
from dissensus.stats.dirichlet.posterior import concentration, expected_shares, update
from dissensus.stats.patterns import Patterns

_FINEST = 8
_CELLS_AT_ONCE = 200_000


def of_posterior(
    work: Callable[[Mixture], Floats], prior: Mixture, counts: Floats | Ints, cells: int = 1
) -> Floats:
    """`work`'s row for each item, in bounded memory: it may take `cells` for each.

    Where the items share one prior, equal counts are worked out once.
    """
    of_item: Ints | slice = slice(None)
    if prior.is_uniform:
        patterns = Patterns.of(counts)
        prior, counts, of_item = prior[: len(patterns.counts)], patterns.counts, patterns.of_item
    components, levels = prior.alphas.shape[-2:]
    rows = max(1, _CELLS_AT_ONCE // max(cells, levels * max(components, levels)))
    parts = (slice(start, start + rows) for start in range(0, len(counts), rows))
    done = thread_map(lambda part: work(update(prior[part], counts[part])), parts)
    return np.concatenate(list(done))[of_item]


def distribution_errors(belief: Mixture, ordered: bool, most: int) -> Floats:
    """Items by 0..`most` more ratings: the expected squared distance between estimated and true shares.

    Shares are cumulative on an ordered scale. The errors now and after one rating are exact. Later ones
    follow the hyperbola through those two, which is exact for a single Dirichlet.
    """
    shares, total = expected_shares(belief), concentration(belief)
    scaled = belief.weights / (total * (total + 1))
    # Over one Dirichlet, the mean of p p' is (alpha alpha' + diag(alpha)) / (total (total + 1)).
    if belief.is_shared:
        alphas = belief.alphas
        diagonal = scaled @ alphas
        if alphas.shape[1] < len(belief):
            second = np.tensordot(scaled, alphas[:, :, None] * alphas[:, None, :], 1)
        else:
            second = (alphas.T * scaled[:, None, :]) @ alphas
        if (counts := belief.counts) is not None:
            added = scaled.sum(axis=1, keepdims=True) * counts
            cross = (diagonal + added / 2)[:, :, None] * counts[:, None, :]
            second, diagonal = second + cross + cross.transpose(0, 2, 1), diagonal + added
    else:
        weighted = belief.alphas * scaled[..., None]
        second, diagonal = weighted.transpose(0, 2, 1) @ belief.alphas, weighted.sum(axis=1)
    covariance = second - shares[:, :, None] * shares[:, None, :]
    levels = np.arange(shares.shape[1])
    covariance[:, levels, levels] += diagonal

    judged = np.tri(len(levels)).T if ordered else np.eye(len(levels))
    with_judged = covariance @ judged
    now = np.maximum((with_judged * judged).sum(axis=(1, 2)), 1e-15)
    # Seeing level k moves the estimate by its covariance with that share, over the share.
    first_gain = ((with_judged**2).sum(axis=2) / np.maximum(shares, 1e-15)).sum(axis=1)
    speed = first_gain / np.maximum(now - first_gain, 1e-15)
    return now[:, None] / (1 + speed[:, None] * np.arange(most + 1))


def decision_errors(belief: Mixture, cut_step: int, most: int, miss_cost: float = 1) -> tuple[Floats, Floats]:
    """Items by 0..`most` more ratings: the expected cost of then deciding the majority's side of the cut.

    A false alarm costs 1. This is exact for a reader who notes only which side of the cut each new rating
    falls on. The present chance of a yes falls out of the same costly sums, and is returned second.
    """
    lead = _lead_by_outcome(belief, cut_step, most, miss_cost)
    yes = np.clip((1 + lead.sum(axis=0)) / (1 + miss_cost), 0.0, 1.0)
    both_costs = 1 + (miss_cost - 1) * yes
    errors = np.empty((most + 1, len(belief)))
    for size in range(most, -1, -1):
        errors[size] = (both_costs - np.abs(lead).sum(axis=0)) / 2
        # Forgetting one rating at random gives the outcomes of a panel that is one smaller.
        high = np.arange(size)[:, None]
        lead = (lead[:-1] * (size - high) + lead[1:] * (high + 1)) / max(size, 1)
    return np.maximum(errors.T, 0.0), yes


def _lead_by_outcome(belief: Mixture, cut_step: int, size: int, miss_cost: float) -> Floats:
    """For j = 0..size, by items: `miss_cost` P(j new ratings are high, and yes) - P(j are high, and no)."""
    is_above = np.arange(belief.alphas.shape[-1]) >= cut_step
    if belief.counts is None:
        leads = _leads(belief.totals(is_above), belief.totals(~is_above), size, miss_cost)
        return np.array([(belief.weights * lead).sum(axis=1) for lead in leads])
    # Items with the same tallies either side of the cut differ only in their weights. Fractions are rounded.
    tallies = np.round(_FINEST * (belief.counts @ is_above + 1j * (belief.counts @ ~is_above))) / _FINEST
    distinct, of_item = np.unique(tallies, return_inverse=True)
    above, below = (
        distinct.real[:, None] + belief.alphas @ is_above,
        distinct.imag[:, None] + belief.alphas @ ~is_above,
    )
    leads = _leads(above, below, size, miss_cost)
    return np.array([np.einsum("nc,nc->n", belief.weights, lead[of_item]) for lead in leads])


def _leads(above: Floats, below: Floats, size: int, miss_cost: float) -> Iterator[Floats]:
    """For each j in turn, the lead under every beta distribution."""
    log_beta = betaln(above, below + size)
    log_chance = log_beta - betaln(above, below)
    below = below + size
    yes = betainc(below, above, 0.5)
    # Turning one low rating high adds a beta density to `yes`, so one incomplete beta serves every outcome.
    log_density = -(above + below - 1) * np.log(2) - log_beta
    for high in range(size + 1):
        yield np.exp(log_chance) * ((1 + miss_cost) * yes - 1)
        if high < size:
            yes += np.exp(log_density) / above
            log_odds = np.log(above / (below - 1))
            log_chance += log_odds + np.log((size - high) / (high + 1))
            log_density -= log_odds
            above, below = above + 1, below - 1
