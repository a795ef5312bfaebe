"""One `--cut` over criteria whose scales may differ."""

from collections.abc import Mapping

from dissensus.core.criteria import Criteria
from dissensus.core.scale import Scale

Cut = str | float | None


def cuts_for(scales: Mapping[str, Scale], cut: Cut) -> dict[str, Cut]:
    """The cut, for the criteria whose scale it divides, and None for the others. It must suit one."""
    suits = [name for name, scale in scales.items() if cut is not None and scale.ordered and scale.find(cut)]
    if cut is not None and not suits:
        Criteria(scales).map(lambda scale: scale.cut_step(cut))
    return {name: cut if name in suits else None for name in scales}
