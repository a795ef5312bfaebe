"""Everything that a user's program can name, as a set of lines such as `flag audit --json`."""

import inspect
import json
import warnings

import polars as pl
import typer
from samples import study

import dissensus
from dissensus.cli import application
from dissensus.core.options import ReadOptions

# The members that docs/reference/python.md promises, by object.
MEMBERS = {
    "model": "predict predict_by_rater save scale panel_size threshold card held_out worth",
    "predictions": "shares mean variance opposition p_disagree p_majority truncated unfamiliar "
    "items scale to_polars "
    "to_pandas __len__",
    "ratings": "counts items raters scale receipt to_polars __len__",
    "receipt": "dropped",
    "scale": "levels ordered values columns __len__",
    "audit": "alpha items raters most_polarising most_agreed redacted to_dict plot",
    "evaluation": "routing plot differences scores baseline verdict to_dict",
    "held_out": "scores baseline verdict to_dict",
    "comparison": "scores differences verdict to_polars to_dict",
    "plan": "to_polars to_dict write_label_studio",
    "replay": "to_polars to_dict plot",
    "judges": "to_polars to_dict plot",
    "means": "to_polars to_dict plot",
    "ranking": "to_polars to_dict plot",
    "draw": "to_polars to_dict write_label_studio",
    "estimates": "to_dict",
    "criteria": "to_polars keys values items",
}


def surface() -> set[str]:
    with warnings.catch_warnings(action="ignore"):
        return {*_flags(typer.main.get_command(application())), *_python(), *_results()}


def _flags(command, name=""):
    for parameter in command.params:
        yield from (f"flag {name or 'dissensus'} {flag}" for flag in parameter.opts if flag.startswith("-"))
    for part, below in getattr(command, "commands", {}).items():
        yield f"command {f'{name} {part}'.strip()}"
        yield from _flags(below, f"{name} {part}".strip())


def _python():
    from dissensus import losses

    yield from (f"option {name}" for name in ReadOptions.__annotations__)
    for name in dissensus.__all__:
        yield f"name {name}"
        if inspect.isfunction(found := getattr(dissensus, name)) or name == "Scale":
            yield from _arguments(name, found)
    for name, found in inspect.getmembers(losses, inspect.isfunction):
        if found.__module__ == losses.__name__ and not name.startswith("_"):
            yield from _arguments(f"losses.{name}", found)


def _arguments(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        yield f"argument {name} {each.name}"
        if each.kind == each.POSITIONAL_OR_KEYWORD:
            yield f"argument {name} {each.name} at {place}"


def _keys(prefix, value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{prefix}.{key}"
            yield from _keys(f"{prefix}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _keys(f"{prefix}[]", inner)


def _votes():
    rows = [(*pair, side) for pair in ("ab", "ca", "bc") for side in ["model_a", "model_b", "tie"] * 8]
    return pl.DataFrame(rows, ["model_a", "model_b", "winner"], orient="row").with_row_index("item")


def _results():
    rows = study(44, 8).with_columns(age=pl.col("rater") < "r4")
    ratings = dissensus.read(rows)
    model = dissensus.train(ratings, encoder="none")
    objects = {
        "model": model,
        "held_out": model.held_out,
        "ratings": ratings,
        "receipt": ratings.receipt,
        "scale": ratings.scale,
        "predictions": model.predict(["a kind note"], cut=3),
        "estimates": dissensus.estimate(rows, model=model, cut=3),
        "audit": dissensus.audit(rows, group="age"),
        "evaluation": dissensus.evaluate(model, study(40, 4, seed=1), cut=3, max_miss=0.3),
        "comparison": dissensus.compare(rows, methods="mixture", encoder="none", seeds=2),
        "plan": dissensus.plan(rows, model=model, budget=5, cut=3),
        "replay": dissensus.replay(rows, encoder="none", rounds=2),
        "judges": dissensus.judges(rows, judge=["r0", "r1"]),
        "means": dissensus.means(
            rows.with_columns(long=pl.col("text").str.contains("l")), judge="r0", by="long"
        ),
        "ranking": dissensus.rank(_votes(), baseline="a"),
        "draw": dissensus.sample(rows.select("item", "text").unique(maintain_order=True), budget=20),
        "criteria": dissensus.read(rows.rename({"rating": "a"}).with_columns(b="a"), criteria="a,b"),
    }
    tables = {
        "audit items": objects["audit"].items,
        "audit raters": objects["audit"].raters,
        "by rater": model.predict_by_rater(rows),
    }
    for name, result in objects.items():
        for member in MEMBERS.get(name, "").split():
            if hasattr(result, member):
                yield f"member {name} {member}"
                if inspect.ismethod(method := getattr(result, member)):
                    yield from _arguments(f"{name}.{member}", method)
        if "to_dict" in MEMBERS.get(name, ""):
            yield from _keys(f"json {name}", json.loads(json.dumps(result.to_dict())))
        if hasattr(result, "to_polars"):
            tables[name] = result.to_polars()
    yield from (f"column {name}: {column}" for name, table in tables.items() for column in table.columns)
    yield from _routes(model)


def _routes(model):
    from fastapi.testclient import TestClient

    from dissensus.jobs.serve.app import model_app

    client = TestClient(model_app(model), base_url="http://127.0.0.1")
    replies = {f"GET {path}": client.get(path) for path in ("/", "/health", "/model", "/openapi.json")}
    replies["POST /predict"] = client.post("/predict", json={"texts": ["a"], "contexts": [None], "cut": "3"})
    for route, reply in replies.items():
        yield f"route {route} {reply.status_code}"
        if route.endswith(("health", "model", "predict")):
            yield from _keys(f"route {route} json", reply.json())
