"""Items' right answers, from a file that is read and joined as verdicts are."""

from dataclasses import replace

import numpy as np

from dissensus.core.arrays import Ints
from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.core.options import ReadOptions, Source
from dissensus.core.ratings import Ratings
from dissensus.reading.request import Request
from dissensus.reading.verdicts.files import read_replies
from dissensus.reading.verdicts.judges import Judges
from dissensus.reading.verdicts.replies import renamed


def read_gold(source: Source, study: Criteria[Ratings], options: ReadOptions) -> dict[str, Ints]:
    """By criterion, the step of each item's right answer, or -1 where the file has none."""
    first = next(iter(study.values()))
    group = first.units.design.group
    request = Request.of(options, by=None if group is None else group.name)
    columns, has_ids = first.receipt.columns.item, not first.units.numbered
    replies = read_replies(source, request, columns, has_ids=has_ids, labels=("gold", "answer", "label"))
    replies = renamed(replies, {name: name for name in study}, ())
    named = {each.criterion for each in replies}
    if list(study) == [""] and len(named) == 1:
        replies = [replace(each, criterion="") for each in replies]
    elif "" in named and len(study) > 1:
        raise DissensusError(
            f"The ratings are of {listed(study)}. Give {option('gold')} a column 'criterion'."
        )

    def steps(ratings: Ratings) -> Ints:
        name = ratings.criterion
        own = [
            replace(each, judge="gold", criterion=name) for each in replies if each.criterion in ("", name)
        ]
        if not own:
            return np.full(len(ratings), -1)
        judges = Judges(own, request, {name: ratings.scale})
        (gold,) = judges.verdicts(ratings.units)
        judges.check()
        faults = {
            f"an answer that is not on the scale ({ratings.scale})": (gold.failures > 0)
            | (gold.answered & (gold.scale is None)),
            "more than one answer": gold.values.max(axis=1) < 1,
        }
        for fault, items in faults.items():
            if items.any():
                raise DissensusError(
                    f"{option('gold')} has {fault} for {listed(ratings.items['item'].filter(items), 3)}. "
                    "Mend it."
                )
        return np.where(gold.answered, gold.values.argmax(axis=1), -1)

    found = dict(study.map(steps))
    if all((each < 0).all() for each in found.values()):
        raise DissensusError(f"{option('gold')} has no answer for any of these items and criteria.")
    return found
