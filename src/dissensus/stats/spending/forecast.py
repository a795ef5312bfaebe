"""The error that an item can expect after 0, 1, 2... more ratings, given its mixture."""

from collections.abc import Iterator

import numpy as np
from scipy.special import betainc, betaln

from dissensus.core.arrays import Floats
from dissensus.core.predictions import Mixture
from dissensus.stats.dirichlet.posterior import concentration, expected_shares

_FINEST = 8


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


def decision_errors(belief: Mixture, cut_step: int, most: int) -> tuple[Floats, Floats]:
    """Items by 0..`most` more ratings: the chance of then being wrong about the majority's side of the cut.

    This is exact for a reader who notes only which side of the cut each new rating falls on. The present
    chance of a yes falls out of the same costly sums, and is returned second.
    """
    lead = _lead_by_outcome(belief, cut_step, most)
    yes = np.clip((1 + lead.sum(axis=0)) / 2, 0.0, 1.0)
    errors = np.empty((most + 1, len(belief)))
    for size in range(most, -1, -1):
        errors[size] = (1 - np.abs(lead).sum(axis=0)) / 2
        # Forgetting one rating at random gives the outcomes of a panel that is one smaller.
        high = np.arange(size)[:, None]
        lead = (lead[:-1] * (size - high) + lead[1:] * (high + 1)) / max(size, 1)
    return np.maximum(errors.T, 0.0), yes


def _lead_by_outcome(belief: Mixture, cut_step: int, size: int) -> Floats:
    """For j = 0..size, by items: P(j new ratings are high, and yes) - P(j are high, and no)."""
    is_above = np.arange(belief.alphas.shape[-1]) >= cut_step
    if belief.counts is None:
        leads = _leads(belief.totals(is_above), belief.totals(~is_above), size)
        return np.array([(belief.weights * lead).sum(axis=1) for lead in leads])
    # Items with the same tallies either side of the cut differ only in their weights. Fractions are rounded.
    tallies = np.round(_FINEST * (belief.counts @ is_above + 1j * (belief.counts @ ~is_above))) / _FINEST
    distinct, of_item = np.unique(tallies, return_inverse=True)
    above, below = (
        distinct.real[:, None] + belief.alphas @ is_above,
        distinct.imag[:, None] + belief.alphas @ ~is_above,
    )
    return np.array(
        [np.einsum("nc,nc->n", belief.weights, lead[of_item]) for lead in _leads(above, below, size)]
    )


def _leads(above: Floats, below: Floats, size: int) -> Iterator[Floats]:
    """For each j in turn, the lead under every beta distribution."""
    log_beta = betaln(above, below + size)
    log_chance = log_beta - betaln(above, below)
    below = below + size
    yes = betainc(below, above, 0.5)
    # Turning one low rating high adds a beta density to `yes`, so one incomplete beta serves every outcome.
    log_density = -(above + below - 1) * np.log(2) - log_beta
    for high in range(size + 1):
        yield np.exp(log_chance) * (2 * yes - 1)
        if high < size:
            yes += np.exp(log_density) / above
            log_odds = np.log(above / (below - 1))
            log_chance += log_odds + np.log((size - high) / (high + 1))
            log_density -= log_odds
            above, below = above + 1, below - 1
