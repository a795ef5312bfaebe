"""A small study on each kind of scale, and each kind of result from it."""

import numpy as np
import polars as pl

import dissensus

FEELINGS = "admiration amusement anger annoyance approval caring confusion curiosity desire disappointment"
SCALES = {
    "binary": {"scale": ["0", "1"]},
    "worded": {"scale": ["Strongly disagree", "Somewhat disagree", "<i>$x^$</i>", "أوافق", "Strongly agree"]},
    "nominal": {
        "scale": [*FEELINGS.split(), "disapproval", "disgust", "embarrassment", "fear"],
        "nominal": True,
    },
    "slider": {"scale": [str(number) for number in range(101)]},
}
KINDS = ("audit", "compare", "evaluate", "judges", "means", "rank", "replay")


def rows_on(levels, items, panel, seed=0):
    """One word of a text tells where on the scale it lies."""
    rng = np.random.default_rng(seed)
    item = np.arange(items).repeat(panel)
    place = (item % 6 + 0.5) / 6 + rng.normal(size=len(item)) * (0.08 + 0.05 * (item % 3))
    return pl.DataFrame(
        {
            "item": [f"{seed}-{number}" for number in item],
            "text": [f"a word{number % 6} in text {seed}{number:03d}" for number in item],
            "system": [f"system {number % 2}" for number in item],
            "rater": [f"r{number}" for number in range(panel)] * items,
            "rating": np.array(levels)[(place * len(levels)).clip(0, len(levels) - 1).astype(int)],
        }
    )


def result_of(kind, scale):
    options = SCALES[scale]
    levels = options["scale"]
    rows = rows_on(levels, 120, 10 if kind == "replay" else 4)
    verdicts = rows_on(levels, 120, 1).select("item", "rating", judge=pl.lit("oracle"))
    match kind:
        case "audit":
            return dissensus.audit(rows, **options)
        case "compare":
            return dissensus.compare(rows, encoder="none", seeds=2, **options)
        case "evaluate":
            routing = {} if "nominal" in options else {"cut": levels[len(levels) // 2], "max_miss": 0.1}
            model = dissensus.train(rows, encoder="none", **options)
            return dissensus.evaluate(model, rows_on(levels, 120, 4, seed=1), **routing)
        case "judges":
            return dissensus.judges(rows, verdicts=verdicts, **options)
        case "means":
            return dissensus.means(rows, verdicts=verdicts, by="system", **options)
        case "rank":
            rng, names = np.random.default_rng(0), np.array([f"{levels[0]} model {n}" for n in range(5)])
            first, second = rng.permuted(np.tile(np.arange(5), (120, 1)), axis=1)[:, :2].T
            winner = np.where(first - second + rng.logistic(size=120) * 2 > 0, "left", "right")
            return dissensus.rank(
                pl.DataFrame(
                    {"item": range(120), "left": names[first], "right": names[second], "winner": winner}
                )
            )
        case "replay":
            return dissensus.replay(rows, encoder="none", **options)
