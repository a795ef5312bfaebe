"""JUDGE-BENCH: one document, with its metrics under `annotations` and its items under `instances`."""

from dataclasses import replace
from typing import Any

import numpy as np

from dissensus.core.scale import MAX_LEVELS, level_key
from dissensus.core.schema import Columns
from dissensus.reading.cells.nested import as_frame, decoded
from dissensus.reading.containers.table import Table
from dissensus.reading.formats.datasets.declared import levels
from dissensus.reading.formats.export import Export, Format, Question, mapping, objects
from dissensus.reading.formats.tools.answers import ANSWER
from dissensus.reading.request import Request

# A metric's `labels_list` is in no order. These sets have one; any other needs --scale or --nominal.
_ORDERS = (("No", "Unsure", "Yes"), ("No", "Yes"))


def _recognises(table: Table) -> bool:
    return len(table) == 1 and table.has("dataset", "annotations", "instances")


def _open(table: Table, request: Request) -> Export:
    records = [_record(instance) for instance in objects(decoded(table, "instances")[0])]
    metrics = {str(each.get("metric")): each for each in objects(decoded(table, "annotations")[0])}
    table = replace(
        table,
        frame=as_frame(records, table.name),
        numbers=np.arange(1, len(records) + 1),
        unit="instance",
        vectors={},
    )
    fields = tuple(name for name in table.columns if name != "id" and not name.startswith(ANSWER))
    text = tuple(dict.fromkeys(["response", *fields])) if "response" in fields else ()
    questions = {name: _question(name, metric) for name, metric in metrics.items()}
    return Export(table, Columns(text=text, item=("id",), layout="list"), fields, questions, ids_restart=True)


def _record(instance: dict[str, Any]) -> dict[str, Any]:
    content = instance.get("instance")
    scores = {
        f"{ANSWER}{metric}": mapping(answers).get("individual_human_scores")
        for metric, answers in mapping(instance.get("annotations")).items()
    }
    return (mapping(content) or {"text": content}) | {"id": instance.get("id")} | scores


def _question(name: str, metric: dict[str, Any]) -> Question:
    labels, worst, best = metric.get("labels_list"), metric.get("worst"), metric.get("best")
    if isinstance(labels, list):
        keys = set(map(level_key, labels))
        order = next((order for order in _ORDERS if set(map(level_key, order)) == keys), ())
        return Question(f"{ANSWER}{name}", tuple(map(str, labels)), order)
    is_graded = metric.get("category") == "graded"
    if is_graded and isinstance(worst, int) and isinstance(best, int) and abs(best - worst) < MAX_LEVELS:
        return Question(f"{ANSWER}{name}", scale=levels(min(worst, best), max(worst, best)))
    return Question(f"{ANSWER}{name}")


FORMAT = Format("judge-bench", "'dataset', 'annotations' and 'instances'", _recognises, _open)
