"""Where raters disagree, and how much of it is real. No model and no network."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from dissensus.core.criteria import Criteria
from dissensus.core.options import ReadOptions, Source
from dissensus.core.ratings import Ratings
from dissensus.reading import read_criteria
from dissensus.reading.verdicts.gold import read_gold
from dissensus.render.result import reported

if TYPE_CHECKING:
    from dissensus.jobs.audit.criteria import Audits
    from dissensus.jobs.audit.result import Audit


@reported
def audit(
    source: "Source | Ratings | Criteria[Ratings]",
    *,
    group: str | Sequence[str] | None = None,
    by: str | None = None,
    gold: "Source | None" = None,
    **options: Unpack[ReadOptions],
) -> "Audit | Audits":
    """Measure agreement, each item's disagreement, each rater's habits and the noise ceiling.

    With several criteria, the result maps each name to the audit that it alone would get.

    Args:
        source: Rating files, a pandas or Polars frame, or what `read` returned.
        group: A column that holds a rater attribute, or several, to compare groups of raters by.
        by: A column that divides the study into parts, such as batches or rounds, to compare them by.
        gold: The right answers to some items, a row each, to give each rater's accuracy.
        **options: As for `read`.

    >>> import polars as pl
    >>> ratings = pl.DataFrame({"item": [1, 1, 2, 2, 3, 3], "rating": [1, 2, 3, 3, 4, 5]})
    >>> round(audit(ratings).alpha["interval"], 2)
    0.83
    """
    groups = [group] if isinstance(group, str) else list(dict.fromkeys(group or ()))
    study = read_criteria(source, options, groups=groups, by=by)
    right = {} if gold is None else read_gold(gold, study, options)
    # Reading needs no SciPy, so the command loads it meanwhile.
    from dissensus.jobs.audit.analysis import audit_study

    return audit_study(study, groups, right)
