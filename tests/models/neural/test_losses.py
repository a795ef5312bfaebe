from math import log

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import entropy, wasserstein_distance

from dissensus import DissensusError, losses

PREDICTED = torch.tensor([[0.5, 0.25, 0.25]]).log()
SHARES = torch.tensor([[0.0, 0.5, 0.5]])
PER_LEVEL = [losses.kl, losses.emd, losses.emd_mse, losses.cumulative_ce]


@st.composite
def cases(draw):
    levels = draw(st.integers(2, 9))
    logits = draw(st.lists(st.floats(-8, 8), min_size=levels, max_size=levels))
    counts = np.array(draw(st.lists(st.integers(0, 5), min_size=levels, max_size=levels).filter(any)))
    return np.array(logits), counts / counts.sum()


def value(loss, logits, shares):
    return float(loss(torch.tensor(logits)[None], torch.tensor(shares)[None]))


def test_hand_worked_values():
    # Cumulative shares are (0.5, 0.75) against (0, 0.5); the means are 0.75 and 1.5.
    assert losses.kl(PREDICTED, SHARES) == pytest.approx(log(2))
    assert losses.emd(PREDICTED, SHARES) == pytest.approx(0.75)
    assert losses.emd(PREDICTED, SHARES, squared=True) == pytest.approx(0.25 + 0.0625)
    assert losses.emd_mse(PREDICTED, SHARES) == pytest.approx(0.75 + 0.5625)
    assert losses.emd_mse(PREDICTED, SHARES, mse_weight=2, squared=True) == pytest.approx(0.3125 + 1.125)
    assert losses.cumulative_ce(PREDICTED, SHARES) == pytest.approx(-log(0.5) - log(0.25 * 0.75) / 2)


@pytest.mark.parametrize(
    ("shares", "high"),
    [([0.4, 0.6], 0.6), ([0.2, 0.5, 0.3], 0.3), ([0.1, 0.2, 0.3, 0.4], 0.7), ([0, 0.1, 0.7, 0.1, 0.1], 0.2)],
)
def test_binary_ce_counts_the_middle_level_as_low(shares, high):
    expected = -high * log(0.75) - (1 - high) * log(0.25)
    for logit in (torch.tensor([log(3)]), torch.tensor([[log(3)]])):
        assert losses.binary_ce(logit, torch.tensor([shares])) == pytest.approx(expected)


def test_variance_mse_leaves_out_once_rated_items():
    predicted = torch.tensor([1.0, 5.0, 0.0], requires_grad=True)
    loss = losses.variance_mse(predicted, torch.tensor([0.0, float("nan"), 2.0]))
    loss.backward()
    assert loss.item() == 2.5
    assert predicted.grad.tolist() == [1.0, 0.0, -2.0]
    assert losses.variance_mse(torch.ones(1), torch.tensor([float("nan")])) == 0


@given(cases())
def test_emd_and_kl_agree_with_scipy(case):
    logits, shares = case
    steps, predicted = np.arange(len(shares)), softmax(logits)
    distance = wasserstein_distance(steps, steps, predicted, shares)
    assert value(losses.emd, *case) == pytest.approx(distance, abs=1e-9)
    assert value(losses.emd_mse, *case) == pytest.approx(
        distance + (steps @ (predicted - shares)) ** 2, abs=1e-9
    )
    assert value(losses.kl, *case) == pytest.approx(entropy(shares, predicted), abs=1e-9)


@given(cases())
def test_cumulative_ce_sums_a_binary_loss_over_the_thresholds(case):
    logits, shares = case
    predicted = softmax(logits)
    expected = -sum(
        shares[:k].sum() * log(predicted[:k].sum()) + shares[k:].sum() * log(predicted[k:].sum())
        for k in range(1, len(shares))
    )
    assert value(losses.cumulative_ce, *case) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("loss", PER_LEVEL)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_confident_mistake_has_a_finite_loss_and_gradient(loss, dtype):
    logits = torch.tensor([[200.0, 0.0, -200.0]], dtype=dtype, requires_grad=True)
    result = loss(logits, torch.tensor([[0.0, 0.0, 1.0]]))
    result.backward()
    assert result.dtype == torch.float32
    assert 2 <= result < 1000
    assert logits.grad.isfinite().all()


@pytest.mark.parametrize("loss", PER_LEVEL)
def test_reductions(loss):
    logits, shares = torch.cat([PREDICTED, -PREDICTED]), SHARES.repeat(2, 1)
    each = loss(logits, shares, reduction="none")
    assert each[0] == pytest.approx(float(loss(PREDICTED, SHARES)))
    assert loss(logits, shares) == pytest.approx(float(each.sum() / 2))
    with pytest.raises(DissensusError, match="'mean' or 'none'"):
        loss(logits, shares, reduction="sum")


@pytest.mark.parametrize("loss", [*PER_LEVEL, losses.binary_ce, losses.variance_mse])
def test_shapes_that_would_broadcast_are_refused(loss):
    with pytest.raises(DissensusError, match="shape"):
        loss(torch.zeros(4, 3), SHARES)
