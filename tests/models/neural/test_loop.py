import numpy as np
import pytest
import torch
from torch import nn

from dissensus import DissensusError, losses
from dissensus.models.neural import checkpoint, loop

FEATURES = torch.tensor(np.random.default_rng(0).normal(size=(32, 3)), dtype=torch.float32)
SHARES = (3 * FEATURES).softmax(-1)
SCHEDULE = loop.Schedule(epochs=4, learning_rate=0.05, warmup=0.2, clip=1.0)


def fit(schedule=SCHEDULE, seed=0, resume=None, stop_at=None, validation=None):
    """Returns the weights, the history and the number of steps taken."""
    with loop.seeded(0):
        network = nn.Sequential(nn.Linear(3, 16), nn.Dropout(0.2), nn.Linear(16, 3))
    steps = []

    def loss(rows):
        if len(steps) == stop_at:
            raise KeyboardInterrupt
        steps.append(rows)
        return losses.kl(network(FEATURES[rows]), SHARES[rows])

    def validate():
        assert not network.training
        return validation.pop(0) if validation else losses.kl(network(FEATURES), SHARES)

    def batches(rng):
        return np.split(rng.permutation(32), 4)

    history = loop.train(network, batches, loss, validate, schedule, seed=seed, description="", resume=resume)
    return nn.utils.parameters_to_vector(network.parameters()), history, len(steps)


def test_the_loss_falls():
    _, history, steps = fit()
    assert steps == 16
    assert history.training[-1] < history.training[0] / 2
    assert history.validation[-1] < history.validation[0] / 2


def test_stops_when_patience_runs_out_and_keeps_the_best_epoch():
    weights, history, _ = fit(loop.Schedule(20, 0.05, patience=3), validation=[5, 6, 2, 3, 2, 4, 1])
    assert history.validation == [5, 6, 2, 3, 2, 4]
    assert history.best_epoch == 3
    assert torch.equal(weights, fit(loop.Schedule(3, 0.05), validation=[3, 2, 1])[0])


def test_the_seed_alone_decides_and_the_callers_random_state_is_untouched():
    first = fit()[0]
    torch.rand(5)
    before = torch.get_rng_state()
    assert torch.equal(fit()[0], first)
    assert not torch.equal(fit(seed=1)[0], first)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("stop_at", [1, 4, 10, 15])
def test_an_interrupted_run_ends_exactly_as_an_unbroken_one(tmp_path, monkeypatch, stop_at):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    # The best epoch is the second, so that the best weights have to come through the checkpoint too.
    script = [3, 1, 2, 2]
    unbroken = fit(validation=script.copy())
    with pytest.raises(KeyboardInterrupt):
        fit(resume=tmp_path / "state", stop_at=stop_at, validation=script.copy())
    weights, history, steps = fit(resume=tmp_path / "state", validation=script[(stop_at - 1) // 4 :])
    assert steps == 16 - stop_at
    assert torch.equal(weights, unbroken[0])
    assert history == unbroken[1]


def test_the_rate_rises_then_falls_to_zero():
    rates = [loop.Schedule(1, 8.0, warmup=0.2).rate(step, 10) for step in range(10)]
    assert rates == [4, 8, 8, 7, 6, 5, 4, 3, 2, 1]


def test_divergence_names_the_remedy():
    with pytest.raises(DissensusError, match="learning_rate"):
        fit(validation=[float("nan")])


@pytest.mark.parametrize(
    ("device", "has_bfloat16", "float16", "expected"),
    [
        ("cpu", True, True, None),
        ("cuda", True, True, torch.bfloat16),
        ("cuda", False, True, torch.float16),
        ("cuda", False, False, None),
        ("mps", False, True, torch.bfloat16),
    ],
)
def test_precision_follows_the_device(monkeypatch, device, has_bfloat16, float16, expected):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: has_bfloat16)
    assert loop.half_precision(torch.device(device), float16) is expected


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_mixed_precision_learns_and_resumes(tmp_path, monkeypatch, dtype):
    full = fit()[0]
    monkeypatch.setattr(loop, "half_precision", lambda device, float16: dtype)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    weights, history, _ = fit()
    assert not torch.equal(weights, full)
    assert history.validation[-1] < history.validation[0] / 2
    with pytest.raises(KeyboardInterrupt):
        fit(resume=tmp_path / "state", stop_at=6)
    assert torch.equal(fit(resume=tmp_path / "state")[0], weights)


def test_weights_that_do_not_fit_are_refused():
    weights = checkpoint.snapshot(nn.Linear(2, 2))
    with pytest.raises(DissensusError, match="do not fit"):
        checkpoint.put(nn.Linear(2, 2), {"weight": weights["weight"]})
    with pytest.raises(DissensusError, match="do not fit"):
        checkpoint.put(nn.Linear(3, 2), weights)
