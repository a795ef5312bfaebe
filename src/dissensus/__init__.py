"""Measure, predict and budget for disagreement among human raters of text.

The names in `__all__` and the module `dissensus.losses` are the public interface. Each loads on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dissensus.core.criteria import Criteria
    from dissensus.core.errors import DissensusError, DissensusWarning
    from dissensus.core.predictions import Predictions
    from dissensus.core.ratings import Ratings
    from dissensus.core.scale import Scale
    from dissensus.models.model import Model, load
    from dissensus.reading import read
    from dissensus.report.pages import to_html
    from dissensus.tour.run import demo
    from dissensus.workflows.audit.run import audit
    from dissensus.workflows.compare.run import compare
    from dissensus.workflows.evaluate.run import evaluate
    from dissensus.workflows.judging.ask import ask
    from dissensus.workflows.judging.judges import judges
    from dissensus.workflows.judging.means import means
    from dissensus.workflows.modelling.predict import predict
    from dissensus.workflows.modelling.train import train
    from dissensus.workflows.spending.estimate import estimate
    from dissensus.workflows.spending.plan import plan
    from dissensus.workflows.spending.replay import replay

_HOMES = {
    "Criteria": "core.criteria",
    "DissensusError": "core.errors",
    "DissensusWarning": "core.errors",
    "Model": "models.model",
    "Predictions": "core.predictions",
    "Ratings": "core.ratings",
    "Scale": "core.scale",
    "ask": "workflows.judging.ask",
    "audit": "workflows.audit.run",
    "compare": "workflows.compare.run",
    "demo": "tour.run",
    "estimate": "workflows.spending.estimate",
    "evaluate": "workflows.evaluate.run",
    "judges": "workflows.judging.judges",
    "load": "models.model",
    "means": "workflows.judging.means",
    "plan": "workflows.spending.plan",
    "predict": "workflows.modelling.predict",
    "read": "reading",
    "replay": "workflows.spending.replay",
    "to_html": "report.pages",
    "train": "workflows.modelling.train",
}

__all__ = [
    "Criteria",
    "DissensusError",
    "DissensusWarning",
    "Model",
    "Predictions",
    "Ratings",
    "Scale",
    "ask",
    "audit",
    "compare",
    "demo",
    "estimate",
    "evaluate",
    "judges",
    "load",
    "means",
    "plan",
    "predict",
    "read",
    "replay",
    "to_html",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dissensus' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dissensus.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
