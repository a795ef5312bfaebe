"""Whether a machine's verdicts can stand in for a rater's."""

from collections.abc import Sequence
from itertools import combinations
from typing import Unpack

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri
from scipy.stats import false_discovery_control

from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError, warn
from dissensus.core.estimate import Estimate
from dissensus.core.messages import listed
from dissensus.core.options import ReadOptions, Source
from dissensus.core.progress import track
from dissensus.core.ratings import Ratings
from dissensus.jobs.judges.judge import Judge, Panel, assess
from dissensus.jobs.judges.result import Judges
from dissensus.reading import read_criteria
from dissensus.stats.intervals import Bounds

_MOST_JUDGES = 100
_FEWEST_RATERS = 3


def judges(
    source: "Source | Ratings | Criteria[Ratings]", *, margin: float = 0.1, **options: Unpack[ReadOptions]
) -> Judges | Criteria[Judges]:
    """Test whether each judge can stand in for a rater, and show where it differs from people.

    The judges come from `verdicts=`, or from the raters that `judge=` names.

    Args:
        margin: How much more often a rater may match the other raters than the judge does, since the judge
            costs less: 0.1 for a crowd, 0.15 for trained raters, 0.2 for experts.

    >>> import dissensus, polars as pl
    >>> truth = [1, 2, 3, 4, 5] * 8
    >>> columns = {"ana": truth, "ben": truth, "cy": truth, "good": truth, "upside-down": truth[::-1]}
    >>> ratings = pl.DataFrame({"item": range(40), **columns}).unpivot(
    ...     index="item", variable_name="rater", value_name="rating"
    ... )
    >>> dissensus.judges(ratings, judge=["good", "upside-down"]).to_polars().select("judge", "passes").rows()
    [('good', True), ('upside-down', False)]
    """
    if not 0 <= margin < 1:
        raise DissensusError(f"--margin is a difference of shares, usually from 0.1 to 0.2, not {margin}.")
    criteria = read_criteria(source, options)
    judged = {
        name: each for name, each in criteria.items() if any(one.answered.any() for one in each.own_verdicts)
    }
    if not judged:
        given = "verdicts" in options or any(each.units.verdicts for each in criteria.values())
        raise DissensusError(
            "No judge answered a rated item on its scale. Check that the verdicts' ids, criteria and levels "
            "are those of the ratings."
            if given
            else "There are no verdicts. Give a file of them with --verdicts FILE, or name the raters that "
            "are machines with --judge RATER."
        )
    if len(judged) < len(criteria):
        warn(f"No judge answered on {listed(name for name in criteria if name not in judged)}.")
    results = Criteria(judged).map(lambda ratings: _judges(Panel(ratings, margin)))
    return results if len(criteria) > 1 else results.unwrapped()


def _judges(panel: Panel) -> Judges:
    verdicts = panel.ratings.own_verdicts
    if len(verdicts) > _MOST_JUDGES:
        raise DissensusError(
            f"There are {len(verdicts):,} judges, and the limit is {_MOST_JUDGES}. Check the verdicts' "
            "column 'judge': samples of one judge share its name."
        )
    found = []
    with track("Testing the judges", len(verdicts)) as advance:
        for each in verdicts:
            found.append(assess(each, panel))
            advance(1)
    by_advantage = all(each.advantage for each in found if each.agreement.overall)
    found.sort(key=lambda judge: _rank(judge, panel, by_advantage))
    constant = panel.constant(panel.measure)
    constant_test = panel.test(np.full(len(panel.ratings), constant))
    caveats = _caveats(found, panel, constant if constant_test and constant_test.passes else None)
    for caveat in caveats:
        warn(caveat)
    return Judges(
        ratings=panel.ratings,
        margin=panel.margin,
        judges={each.name: each for each in found},
        ranked_by="advantage" if by_advantage else "same" if panel.measure is panel.same else "gap",
        differences=_differences(found, panel, by_advantage),
        constant=panel.ratings.scale.levels[constant],
        constant_test=constant_test,
        agreed_means_unanimous=panel.most_discord_agreed == 0,
        warnings=tuple(caveats),
    )


def _rank(judge: Judge, panel: Panel, by_advantage: bool) -> float:
    score = judge.advantage if by_advantage else judge.agreement.overall
    if score is None:
        return np.inf
    return -score.value if by_advantage or panel.measure.higher_is_better else score.value


def _differences(ranked: Sequence[Judge], panel: Panel, by_advantage: bool) -> pl.DataFrame:
    """Each pair, on the items that both answered. Above zero, the one that is ranked higher is better."""
    rows = [
        (first.name, second.name, lead.value, lead.low, lead.high)
        for first, second in combinations(ranked, 2)
        if (lead := _lead(first, second, panel, by_advantage))
    ]
    schema = dict.fromkeys(("higher", "lower"), pl.String) | dict.fromkeys(
        ("difference", "low", "high"), pl.Float64
    )
    table = pl.DataFrame(rows, schema, orient="row")
    lead_of, low = table["difference"].to_numpy(), table["low"].to_numpy()
    p = 2 * ndtr(-ndtri(0.975) * np.maximum(lead_of, 0) / np.maximum(lead_of - low, 1e-12))
    return table.with_columns(clear=false_discovery_control(p) <= 0.05)


def _lead(first: Judge, second: Judge, panel: Panel, by_advantage: bool) -> Estimate | None:
    if by_advantage and first.test and second.test:
        weights = np.minimum(first.test.weights, second.test.weights)
        lead = first.test.judge_by_item - second.test.judge_by_item
        return panel.mean(lead, Bounds(-1, 1, 3), weights > 0, weights)
    return panel.lead(first.answers, second.answers)


def _caveats(found: Sequence[Judge], panel: Panel, passing_constant: int | None) -> list[str]:
    caveats = []
    passing = [each.test for each in found if each.test and each.test.passes]
    if passing and passing_constant is not None:
        caveats.append(
            f"Always answering {panel.ratings.scale.levels[passing_constant]!r} would pass too, so a pass "
            "says little here. Look at how each judge treats the other levels."
        )
    if any(len(test.raters) < _FEWEST_RATERS for test in passing):
        caveats.append(f"A pass rests on fewer than the {_FEWEST_RATERS} raters that the method asks for.")
    if partial := [each.name for each in found if each.answered < 0.9 * len(panel.ratings)]:
        caveats.append(
            f"{listed(partial, 6)} answered under 90% of the rated items. A judge's figures are for those "
            "that it answered, which may be the easier ones."
        )
    return caveats
