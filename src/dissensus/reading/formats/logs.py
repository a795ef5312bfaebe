"""Evaluation tools' logs, each as a row for every score of every sample. The tool says who is a machine."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from dissensus.core.messages import listed
from dissensus.core.scale import Scale, level_key
from dissensus.core.schema import Columns
from dissensus.reading.cells.nested import parse_cell
from dissensus.reading.containers.table import Table, as_cell, as_column, matching
from dissensus.reading.formats.export import Asked, Export, Format, expanded, mapping, objects

# The judge replied, and gave no grade: a wrong answer. An error, after which nothing came, is a blank.
NO_GRADE = "no grade"

# Words for how an answer fared, and words for whether something holds, by the numbers that they stand for.
_OUTCOMES = dict.fromkeys(("c", "correct", "pass", "passed", "good", "accept"), 1.0)
_OUTCOMES |= dict.fromkeys(("p", "partial", "partly correct", "partially correct"), 0.5)
_OUTCOMES |= dict.fromkeys(("i", "incorrect", "fail", "failed", "bad", "reject", "wrong"), 0.0)
_WORDS = _OUTCOMES | {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
_NUMBERS = {"1": 1.0, "0.5": 0.5, "0": 0.0}

_UNREADABLE = re.compile(r"Grade not found|Could not extract JSON|invalid JSON|produced malformed response")
_STANDARD = ("item", "text", "context", "system", "criterion", "rater", "rating", "score")
Score = dict[str, Any]


def on_scale(cells: pl.DataFrame, scale: Scale | None) -> pl.DataFrame:
    """One judge's `rating` in the people's own words, or else its `score`. Plain numbers stay as they are."""
    ratings = cells["rating"]
    scores = cells.get_column("score", default=ratings.clear(len(ratings)))
    given = [each for each in ratings.drop_nulls().unique() if each != NO_GRADE]
    meanings = {each: _WORDS[key] for each in given if (key := level_key(each)) in _WORDS}
    keys = {level_key(level): level for level in scale.levels} if scale else {}
    if len(meanings) < len(given) or all(level_key(each) in keys for each in given):
        return cells.select("rating")
    levels = {(_WORDS | _NUMBERS).get(key): level for key, level in keys.items()}
    if (
        None not in levels
        and set(meanings.values()) <= set(levels)
        and not (scores.count() and len(keys) > 2)
    ):
        # A test of toxicity passes with a low score, and people's "yes" or 1 goes with a high one.
        if not keys.keys() & _OUTCOMES and _mean(scores, ratings == "pass") < _mean(
            scores, ratings == "fail"
        ):
            meanings = {each: 1 - value for each, value in meanings.items()}
        return ratings.replace({each: levels[value] for each, value in meanings.items()}).to_frame("rating")
    numbers = ratings.replace({each: as_cell(value) for each, value in meanings.items()})
    # Scores of 0 and 1 alone are a test's outcomes, even if the people's scale starts with those levels.
    own = set(map(level_key, scores.drop_nulls().unique()))
    are_levels = own <= keys.keys() and not own <= {"0", "1"}
    return scores.zip_with(scores.is_not_null(), numbers).to_frame("rating" if are_levels else "score")


def _mean(scores: pl.Series, where: pl.Series) -> float:
    numbers = scores.filter(where).cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    return float(numbers.mean()) if len(numbers) else math.nan


def _score(criterion: Any, rater: Any, rating: Any, *, is_machine: bool = True, **more: Any) -> Score:
    return {"criterion": criterion, "rater": rater, "rating": rating, "by a person": not is_machine} | more


def _log(
    table: Table, asked: Asked, ids: str, samples: Sequence[dict[str, Any]], scores: Sequence[Sequence[Score]]
) -> Export:
    """`samples` has each row's `item`, and any of `text`, `context`, `system` and further `fields`."""
    columns = {name: as_column(name, (each.get(name) for each in samples)) for name in _STANDARD[:4]}
    # Epochs and repeats are samples of one item, whose texts are the first that it has.
    frame = pl.DataFrame(columns).with_columns(
        pl.col("text", "context").drop_nulls().first().over("item", "system")
    )
    if not frame["text"].count():
        frame = frame.drop("text").rename({"context": "text"})
    columns = {cells.name: cells for cells in frame if cells.count() or cells.name == "item"}
    for name in {*asked.names, "cluster"} - set(_STANDARD):
        if any(name in each.get("fields", ()) for each in samples):
            columns[name] = as_column(name, (each.get("fields", {}).get(name) for each in samples))
    unused = [name for name in table.columns if name in _STANDARD or name not in asked.names]
    table = expanded(table.adding(columns), scores, drop=[name for name in unused if name not in columns])
    machines = table.get("by a person").ne_missing("true")
    table = table.adding({name: table.get(name) for name in ("criterion", "rater", "rating")})
    return _export(table.dropping(["by a person"]), machines, ids)


def _export(table: Table, machines: pl.Series, ids: str) -> Export:
    keys = table["item"].to_frame().with_columns(system=table.get("system"))
    parts = ("system",) if keys.n_unique() > keys["item"].n_unique() else ()
    note = f"Ratings join {table.name} by its {ids} ({_examples(table['item'], 2)}) as their 'item'"
    table = table.noting(note + (f", and by 'system' ({_examples(table['system'], 4)})." if parts else "."))
    columns = Columns(item=("item",), rater="rater", layout="long", criterion="criterion")
    return Export(table, columns, item_parts=parts, machines=machines)


def _examples(cells: pl.Series, most: int) -> str:
    return listed(cells.unique(maintain_order=True), most)


def _rows(table: Table, *names: str) -> Iterator[dict[str, Any]]:
    """These fields of each row, parsed one row at a time."""
    for position, cells in enumerate(zip(*map(table.get, names), strict=True)):
        place = partial(table.place, position)
        yield {name: parse_cell(cell, place) for name, cell in zip(names, cells, strict=True)}


def _words(value: Any) -> str | None:
    """The text in a prompt or a reply, which may be a chat's messages or a function's arguments."""
    match value:
        case [{"role": _, "content": _}, _, *_] if len(objects(value)) == len(value):
            return "\n\n".join(f"{each.get('role')}: {_words(each.get('content')) or ''}" for each in value)
        case [{"type": _}, *_]:
            return "\n".join(str(each["text"]) for each in objects(value) if "text" in each) or None
        case {"completion": str(inner)} | {"choices": [{"message": inner}, *_]} | {"messages": inner}:
            return _words(inner) or None
        case {"role": _, "content": inner} | [inner]:
            return _words(inner)
        case {"choices": []}:
            return None
        case dict() if len(value) == 1:
            return _words(*value.values())
    return as_cell(value)


def _open_inspect(table: Table, asked: Asked) -> Export:
    run = table.about["eval"]
    table = table.take(table.get("epoch").cast(pl.Int64, strict=False).to_numpy().argsort(kind="stable"))
    samples, scores = [], []
    for item, row in zip(table["id"], _rows(table, "input", "output", "scores", "metadata"), strict=True):
        texts = {"text": _words(row["output"]), "context": _words(row["input"])}
        fields = {"task": run.get("task")} | mapping(row["metadata"])
        samples.append({"item": item, "system": run.get("model"), "fields": fields} | texts)
        scores.append([each for pair in mapping(row["scores"]).items() for each in _inspect_scores(*pair)])
    return _log(table, asked, "samples' ids", samples, scores)


def _inspect_scores(scorer: str, score: Any) -> Iterator[Score]:
    """A score that was edited has the scorer's own in its history, and then each author's."""
    for version in objects(mapping(score).get("history")) or [mapping(score)]:
        author, value = mapping(version.get("provenance")).get("author"), version.get("value")
        # Older versions score a reply without a grade as incorrect.
        if not author and (
            version.get("reason") == "grader_failed" or _UNREADABLE.match(str(version.get("explanation")))
        ):
            value = dict.fromkeys(value, NO_GRADE) if isinstance(value, dict) else NO_GRADE
        for criterion, each in (value if isinstance(value, dict) else {scorer: value}).items():
            if each != "UNCHANGED":
                yield _score(criterion, author or scorer, each, is_machine=not author)


def _open_promptfoo(table: Table, asked: Asked) -> Export:
    samples: list[dict[str, Any]] = []
    scores, tests = [], dict[str, int]()
    columns: defaultdict[str, set[int]] = defaultdict(set)
    names = ("testIdx", "promptIdx", "provider", "prompt", "response", "vars", "testCase", "gradingResult")
    for row in _rows(table, *names):
        test, provider = mapping(row["testCase"]), mapping(row["provider"])
        values = {key: value for key, value in mapping(row["vars"]).items() if not key.startswith("__")}
        # With `--repeat`, one test has several numbers.
        key = json.dumps([test.get("vars", values), test.get("description"), test.get("assert")], default=str)
        tests[key] = min(number := int(row["testIdx"] or 0), tests.get(key, number))
        system, column = str(provider.get("label") or provider.get("id")), int(row["promptIdx"] or 0)
        columns[system].add(column)
        texts = {"text": _words(mapping(row["response"]).get("output")), "context": _prompt(row["prompt"])}
        fields = mapping(test.get("metadata")) | values
        samples.append({"item": key, "system": system, "column": column, "fields": fields} | texts)
        scores.append(list(_promptfoo_scores(mapping(row["gradingResult"]), test)))
    own = {each["item"]: as_cell(each["fields"].get("item", each["fields"].get("id"))) for each in samples}
    has_ids = len(set(own.values()) - {None}) == len(own)
    for each in samples:
        each["item"] = own[each["item"]] if has_ids else f"test-{tests[each['item']]}"
        if len(prompts := sorted(columns[each["system"]])) > 1:
            each["system"] += f" (prompt {prompts.index(each['column']) + 1})"
    if not any(each["by a person"] for row in scores for each in row):
        scores = [[each for each in row if each["rater"] != "promptfoo"] for row in scores]
    return _log(table, asked, "tests' own ids" if has_ids else "tests' numbers", samples, scores)


def _prompt(prompt: Any) -> str | None:
    raw = as_cell(mapping(prompt).get("raw"))
    messages = parse_cell(raw, lambda: "A prompt")
    return _words(messages) if objects(messages) else raw


def _promptfoo_scores(result: dict[str, Any], test: dict[str, Any]) -> Iterator[Score]:
    """Assertions under one name are one score. A person's thumb is about the result as a whole."""
    named: defaultdict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for part in objects(result.get("componentResults")):
        assertion = mapping(part.get("assertion"))
        kind = str(assertion.get("type"))
        if kind == "human":
            yield _score("overall", None, "pass" if part.get("pass") else "fail", is_machine=False)
        elif assertion and kind != "assert-set":
            is_graded = re.search("rubric|graded|g-eval|factuality|relevance|context", kind)
            grader = is_graded and (assertion.get("provider") or mapping(test.get("options")).get("provider"))
            grader = mapping(grader).get("label") or mapping(grader).get("id") or grader
            named[str(assertion.get("metric") or kind), grader if isinstance(grader, str) else kind].append(
                part
            )
            named["overall", "promptfoo"].append(part)
    for (criterion, judge), parts in named.items():
        failed = [
            each
            for each in parts
            if mapping(each.get("metadata")).get("graderError")
            or re.match(rf"API (call )?error|{_UNREADABLE.pattern}", str(each.get("reason")))
        ]
        if failed:
            yield _score(
                criterion, judge, NO_GRADE if _UNREADABLE.search(str(failed[0].get("reason"))) else None
            )
        else:
            numbers = [each["score"] for each in parts if isinstance(each.get("score"), int | float)]
            outcome = "pass" if all(each.get("pass") for each in parts) else "fail"
            yield _score(criterion, judge, outcome, score=sum(numbers) / len(numbers) if numbers else None)


def _open_deepeval(table: Table, asked: Asked) -> Export:
    system = mapping(table.about.get("hyperparameters")).get("model")
    names = table["name"]
    ids = names if names.is_unique().all() else names + " #" + table.get("order").fill_null("")
    samples, scores = [], []
    rows = _rows(table, "turns", "metadata", "additionalMetadata", "metricsData")
    for item, prompt, reply, row in zip(
        ids, table.get("input"), table.get("actualOutput"), rows, strict=True
    ):
        fields = mapping(row["additionalMetadata"]) | mapping(row["metadata"])
        text = reply or _words(row["turns"])
        samples.append({"item": item, "text": text, "context": prompt, "system": system, "fields": fields})
        scores.append(list(map(_deepeval_score, objects(row["metricsData"]))))
    return _log(table, asked, "test cases' names", samples, scores)


def _deepeval_score(metric: dict[str, Any]) -> Score:
    name = re.sub(r" [\[(](Conversational )?(GEval|DAG)[\])]$", "", str(metric.get("name")))
    judge, number = metric.get("evaluationModel") or "deepeval", metric.get("score")
    if metric.get("error") or number is None:
        return _score(name, judge, NO_GRADE if _UNREADABLE.search(str(metric.get("error"))) else None)
    # Its default threshold is a half.
    passed = metric.get("success", isinstance(number, int | float) and number >= 0.5)
    return _score(name, judge, "pass" if passed else "fail", score=number)


def _is_mlflow(table: Table) -> bool:
    if table.has("trace_id", "assessments"):
        return bool(table["assessments"].str.contains("source_type", literal=True).any())
    return table.has("info", "data") and bool(table["info"].str.contains('"mlflow', literal=True).any())


def _open_mlflow(table: Table, asked: Asked) -> Export:
    """Traces as `to_json` writes them, or the frame of `search_traces`."""
    samples, scores = [], []
    names = ("trace_id", "assessments", "request", "response", "tags", "trace_metadata")
    for row in _rows(table, *names, "info", "data"):
        row |= mapping(row["info"])
        metadata = mapping(row["trace_metadata"])
        root = next(
            (each for each in objects(mapping(row["data"]).get("spans")) if not each.get("parent_span_id")),
            {},
        )
        for name, key in (("request", "Inputs"), ("response", "Outputs")):
            if packed := mapping(root.get("attributes")).get(f"mlflow.span{key}"):
                row[name] = json.loads(packed) if packed[0] == '"' else parse_cell(packed, lambda: table.name)
        texts = {"text": _words(row["response"]), "context": _words(row["request"])}
        fields = {"system": metadata.get("mlflow.modelId")} | metadata | mapping(row["tags"])
        samples.append({"item": row["trace_id"], "system": fields["system"], "fields": fields} | texts)
        scores.append(list(_assessments(objects(row["assessments"]))))
    return _log(table, asked, "traces' ids", samples, scores)


def _assessments(assessments: list[dict[str, Any]]) -> Iterator[Score]:
    """A verdict that a person overrode still counts as the judge's: else only its right answers would."""
    feedback = [each for each in assessments if isinstance(each.get("feedback"), dict)]
    keys = [(each.get("assessment_name", each.get("name")), str(each.get("source"))) for each in feedback]
    current = {key for key, each in zip(keys, feedback, strict=True) if each.get("valid") is not False}
    for key, each in zip(keys, feedback, strict=True):
        if each.get("valid") is not False or key not in current:
            source, answer = mapping(each.get("source")), each["feedback"]
            yield _score(
                key[0],
                source.get("source_id"),
                None if answer.get("error") or each.get("error") else answer.get("value"),
                is_machine=source.get("source_type") != "HUMAN",
                updated_at=each.get("last_update_time"),
            )


def _is_langfuse(table: Table) -> bool:
    return table.has("traceId", "source", "name", "dataType", "value")


def _open_langfuse(table: Table, asked: Asked) -> Export:
    """Only `ANNOTATION` is surely a person's: `API` is whatever a program sent."""
    kinds = table["dataType"].str.to_uppercase()
    table = table.without(kinds.is_in(["TEXT", "CORRECTION"]), "remark")
    author = table.find("authorUserName", "authorUserId")

    def cells(*names: str) -> list[pl.Expr]:
        return [pl.lit(table.get(name).replace("", None)) for name in names]

    source, kind = (each.str.to_uppercase() for each in cells("source", "dataType"))
    is_machine = source.ne_missing("ANNOTATION")
    number, words = cells("value", "stringValue")
    found = pl.select(
        item=pl.coalesce(
            pl.concat_str(cells("traceId", "observationId"), separator=":"),
            *cells("traceId", "sessionId", "datasetRunId"),
        ),
        criterion=cells("name")[0],
        rater=pl.when(is_machine)
        .then(source)
        .otherwise(pl.coalesce(cells("authorUserName", "authorUserId"))),
        rating=pl.when(kind == "NUMERIC").then(number).otherwise(pl.coalesce(words, number)),
    ).to_dict()
    table = table.adding(found | ({author: found["rater"]} if author else {}))
    unused = [
        name
        for name in table.columns
        if name not in found and not matching(name, [*asked.names, "timestamp"])
    ]
    return _export(table.dropping(unused), pl.select(is_machine).to_series(), "traces' ids")


LOGS = (
    Format("inspect", "'eval' and 'samples'", lambda table: "eval" in table.about, _open_inspect),
    Format(
        "promptfoo",
        "results with 'testIdx', 'promptIdx' and 'provider'",
        lambda table: table.has("testIdx", "promptIdx", "provider"),
        _open_promptfoo,
    ),
    Format(
        "deepeval",
        "test cases with 'metricsData'",
        lambda table: table.has("name", "metricsData"),
        _open_deepeval,
    ),
    Format("langfuse", "'traceId', 'source', 'name', 'dataType' and 'value'", _is_langfuse, _open_langfuse),
    Format("mlflow", "'trace_id' and 'assessments'", _is_mlflow, _open_mlflow),
)
