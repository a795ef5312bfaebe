import numpy as np
import polars as pl
import pytest

import dissensus


def reviewed(rule):
    """Three first-line raters, and five others who review. `rule` says which ratings are kept."""
    rng, items = np.random.default_rng(0), 1500
    answers = rng.random((items, 3)) < rng.beta(0.3, 1.2, (items, 1))
    raters = np.column_stack([rng.integers(3, size=items), 3 + rng.random((items, 5)).argsort()[:, :2]])
    rows = {"item": np.arange(items).repeat(3), "rater": raters.ravel(), "rating": answers.ravel() * 1}
    return pl.DataFrame(rows).filter(rule(answers, rng).ravel())


def test_a_second_look_at_flagged_items_judges_neither_agreement_nor_the_first_line():
    with pytest.warns(dissensus.DissensusWarning):
        audit = dissensus.audit(reviewed(lambda answers, _: answers[:, :1] | [True, False, False]))
    assert audit.answer.headline.startswith("Agreement cannot be judged")
    assert audit.to_dict()["agreement"]["fleiss_kappa"] is None and "Alpha is" not in str(audit.findings)
    assert not audit.concerns and not audit.raters["leaning"].count() and not audit.splits.at_least_real
    assert "only flagged items" in " ".join(audit.redacted().to_dict()["caveats"])


def test_a_tie_breaker_makes_no_split_real():
    with pytest.warns(dissensus.DissensusWarning):
        audit = dissensus.audit(reviewed(lambda each, _: (each[:, :1] != each[:, 1:2]) | [True, True, False]))
    assert audit.selection == "disagreement" and not audit.splits.at_least_real
    assert "two camps" not in str(audit) and "tie-breaker" in str(audit)


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_panels_that_differ_by_chance_are_no_selection():
    assert dissensus.audit(reviewed(lambda each, rng: rng.random(each.shape) < 0.6)).selection is None
