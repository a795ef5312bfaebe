"""A few seeded runs of each trial in `benchmarks/calibration.py`: enough to catch a claim that breaks."""

from collections import defaultdict

import numpy as np
import pytest
from claims import all_trials, shortfall


@pytest.mark.parametrize("trial", [each for each in all_trials() if each.quick], ids=lambda trial: trial.name)
def test_its_claims_hold_within_the_noise_of_a_few_runs(trial):
    found = defaultdict(list)
    for _, outcome in trial.outcomes(trial.quick):
        found[outcome.claim, outcome.measure].append(outcome)
    assert found
    for (claim, measure), outcomes in found.items():
        values = np.array([outcome.value for outcome in outcomes])
        if measure == "power":
            assert values.any(), f"{claim} never found the planted effect"
        else:
            # A run's share of many items varies less than a yes or no does.
            spread = 0.26 if np.isin(values, (0, 1)).all() else max(values.std(), 0.02)
            assert shortfall(outcomes[0], values.mean()) <= 2 * spread / np.sqrt(len(values)), (
                claim,
                measure,
            )
