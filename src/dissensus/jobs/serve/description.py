"""What `GET /model` says, and the identity that every answer carries."""

import json

from dissensus.core.digests import job_digest
from dissensus.core.items import Items
from dissensus.core.schema import Input
from dissensus.jobs.serve.inputs import Inputs
from dissensus.jobs.serve.schemas import LIMITS, CriteriaInfo, InputInfo, ModelInfo
from dissensus.models.model import CriteriaPredictions, Model, Models


def describe_models(models: Models, example: CriteriaPredictions) -> ModelInfo | CriteriaInfo:
    """`example` is any prediction of theirs."""
    identity = job_digest(*map(_fingerprint, models.values()))
    criteria = {
        name: ModelInfo.model_validate(
            {
                **_common(identity, Models({name: model})),
                "columns": example[name].to_polars().columns,
                "scale": model.scale.to_dict(),
                "panel_size": model.panel_size,
                "threshold": model.threshold,
                "baseline": _averages(model),
            }
        )
        for name, model in models.items()
    }
    if len(criteria) == 1:
        return next(iter(criteria.values()))
    own = {"columns": example.to_polars().columns, "criteria": criteria}
    return CriteriaInfo.model_validate(_common(identity, models) | own)


def _fingerprint(model: Model) -> str:
    """The stored held-out figures change with the data, the settings or the seed."""
    figures = json.dumps(model.held_out.to_dict(), sort_keys=True)
    return job_digest(model.card, model.schema.scale, model.schema.inputs, model.trained_on, figures)


def _common(identity: str, models: Models) -> dict[str, object]:
    inputs = Inputs(list(models.schemas.values()))
    return {
        "id": identity,
        "method": next(iter(models.values())).method.name,
        "uses_text": inputs.uses_text,
        "uses_context": inputs.uses_context,
        "inputs": list(map(_input, inputs.side)),
        "limits": LIMITS,
        "card": models.card,
    }


def _input(of: Input) -> InputInfo:
    return InputInfo(
        name=of.name,
        field="verdicts" if of.is_judge else "features",
        kind=of.kind,
        criterion=of.criterion or None,
        levels=None if of.scale is None else list(of.scale.levels),
        width=of.width or None,
    )


def _averages(model: Model) -> dict[str, float]:
    averages = (
        model.constant.predict(Items.of_texts([""]).frame, model.scale).to_polars().drop("item", "text")
    )
    if model.scale.ordered:
        averages = averages.with_columns(mean=model.scale.values @ model.constant.shares)
    return averages.row(0, named=True)
