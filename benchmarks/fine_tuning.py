"""Cross entropy of the fine-tuned methods on ConvAbuse's official split and on Davidson et al.'s tweets.

Each run keeps its checkpoints, its model and its scores under --work, so the script can be stopped and
started again. Clear that folder after a change to the code or to the settings below.
"""

import argparse
import json
import math
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from measure import print_table

from dissensus import read
from dissensus.models.constant import Constant
from dissensus.models.fitting import fit_model
from dissensus.models.neural import panel
from dissensus.models.neural.submodels import SubModels
from dissensus.stats.shares import shares_of

BERT = "google-bert/bert-base-uncased"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
FLAN = "google/flan-t5-small"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"

UPPER_BERT = {"epochs": 2, "frozen_layers": 6, "learning_rate": 1e-4}
# Every token of the prompt is read again for each text, so it is short, and leaves the context out.
ABUSE_PROMPT = {
    "scenario": "Chat message,",
    "instruction": "abusive?",
    "text": "{text}",
    "response": "Answer:",
    "labels": "no,maybe,slightly,yes,extremely",
    "max_tokens": 48,
}
TWEETS = {"epochs": 1, "frozen_layers": 5, "learning_rate": 5e-4, "batch_size": 32, "max_tokens": 32}


@dataclass
class Run:
    data: str
    method: str
    encoder: str | None = None
    settings: dict = field(default_factory=dict)


RUNS = {
    "default": Run("convabuse", "mixture"),
    "default-mpnet": Run("convabuse", "mixture", MPNET),
    "majority": Run("convabuse", "majority", BERT, UPPER_BERT),
    "soft": Run("convabuse", "soft", BERT, UPPER_BERT),
    "soft-minilm": Run("convabuse", "soft", MINILM, {"learning_rate": 2e-4}),
    "soft-mpnet": Run("convabuse", "soft", MPNET, UPPER_BERT),
    "ensemble": Run("convabuse", "ensemble", MINILM, {"learning_rate": 1e-4, "frozen_layers": 2}),
    "instruct": Run("convabuse", "instruct", FLAN, ABUSE_PROMPT | {"shared_epochs": 1}),
    "causal": Run("convabuse-sample", "instruct", SMOL, ABUSE_PROMPT | {"by": "slot", "shared_epochs": 0}),
    "tweets-default": Run("davidson", "mixture"),
    "tweets-soft": Run("davidson", "soft", MINILM, TWEETS),
    "tweets-ensemble": Run("davidson", "ensemble", MINILM, TWEETS | {"shared_epochs": 0}),
}
# The most test cross entropy allowed, in nats.
LIMITS = {"soft": 0.55, "ensemble": 0.678, "instruct": 0.796}


def load_parts(run, arguments):
    """Training, validation and test ratings."""
    rng = np.random.default_rng(0)
    if run.data == "davidson":
        levels = ["neither", "offensive_language", "hate_speech"]
        tweets = read(arguments.davidson, text="tweet", rating=levels, scale=levels, layout="counts")
        chosen = rng.permutation(len(tweets))[:10_000]
        return [tweets.take(part) for part in np.split(chosen, [7_000, 8_500])]
    parts = [read(arguments.convabuse / f"{part}.csv") for part in ("train", "validation", "test")]
    if run.data == "convabuse-sample":
        sizes = (300, 60, 150)
        return [part.take(rng.permutation(len(part))[:size]) for part, size in zip(parts, sizes, strict=True)]
    return parts


def cross_entropy(ratings, shares):
    return float(-(shares_of(ratings.counts) * np.log(shares)).sum(axis=1).mean())


@contextmanager
def timed(path):
    """Add the block's time to the file, until one block has run to its end."""
    spent = json.loads(path.read_text()) if path.exists() else {"wall": 0.0, "cpu": 0.0, "done": False}
    wall, cpu, done = time.perf_counter(), time.process_time(), False
    try:
        yield
        done = True
    finally:
        if not spent["done"]:
            wall, cpu = spent["wall"] + time.perf_counter() - wall, spent["cpu"] + time.process_time() - cpu
            path.write_text(json.dumps({"wall": wall, "cpu": cpu, "done": done}))


def best_tops(method):
    return {rule: panel.choose(method.curves, rule, None)[1] for rule in panel.RULES}


def score(model, ratings):
    """A loss for each row of the table. Each rule takes its own best n, from one pass over the sub-models."""
    method = model.method
    if not isinstance(method, SubModels):
        return [cross_entropy(ratings, model.predict_items(ratings.units).shares)]
    tops = best_tops(method)
    members = method.member_shares(method.network.tokenize(ratings.items), max(tops.values()))
    return [
        cross_entropy(ratings, panel.combine(members[:top], rule, method.prior, method.settings.smoothing))
        for rule, top in tops.items()
    ]


def validation_losses(model):
    """By the ending of each row's name. The default trains on the validation items, so it has none."""
    method = model.method
    if not isinstance(method, SubModels):
        return {"": None if method.name == "mixture" else model.held_out.scores["cross_entropy"].value}
    return {
        f", {panel.RULES[rule]}, top {top}" + " (chosen)" * (rule == method.rule): method.curves[rule][
            top - 1
        ]
        for rule, top in best_tops(method).items()
    }


def measure(name, arguments):
    """Each row's loss on the three parts, the constant's, and the time that training took."""
    run, folder = RUNS[name], arguments.work / name
    folder.mkdir(parents=True, exist_ok=True)
    parts = training, validation, test = load_parts(run, arguments)

    @cache
    def model():
        with timed(folder / "time.json"):
            fitted = fit_model(
                training,
                validation,
                method=run.method,
                encoder=run.encoder,
                settings=run.settings,
                workspace=folder,
            )
        fitted.save(folder / "model")
        print(name, *fitted.method.details(), sep="\n  ", file=sys.stderr, flush=True)
        return fitted

    def kept(part, compute):
        path = folder / f"{part}.json"
        if not path.exists():
            path.write_text(json.dumps(compute()))
        return json.loads(path.read_text())

    checked = kept("validation", lambda: validation_losses(model()))
    tested = kept("test", lambda: score(model(), test))
    # The paper reports the training loss, and only ConvAbuse is compared with the paper.
    wanted = run.data == "convabuse" and not arguments.skip_train
    taught = kept("train", lambda: score(model(), training)) if wanted else [None] * len(tested)
    constant = np.array(Constant.fit(training.counts, training.scale).shares)
    rows = zip(checked, taught, checked.values(), tested, strict=True)
    return json.loads((folder / "time.json").read_text()) | {
        "rows": {name + ending: losses for ending, *losses in rows},
        "constant": [cross_entropy(part, constant) for part in parts],
    }


def cells(losses):
    return ["" if nats is None else f"{nats:.3f} ({nats / math.log(2):.3f})" for nats in losses]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--convabuse", type=Path, required=True, help="holds train, validation and test.csv")
    parser.add_argument("--davidson", type=Path, required=True, help="labeled_data.csv")
    parser.add_argument("--work", type=Path, required=True, help="a folder for checkpoints and results")
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--skip-train", action="store_true", help="do not score the training items")
    arguments = parser.parse_args()
    results = {name: measure(name, arguments) for name in arguments.runs}

    table = {}
    for name, result in results.items():
        data, minutes = RUNS[name].data, [f"{result[clock] / 60:.1f}" for clock in ("cpu", "wall")]
        table.setdefault(data, [[data, "constant", *cells(result["constant"]), "", ""]])
        table[data] += [[data, row, *cells(losses), *minutes] for row, losses in result["rows"].items()]
    headers = ["Data", "Run", "Train: nats (bits)", "Validation", "Test", "CPU minutes", "Wall minutes"]
    print_table(headers, [row for rows in table.values() for row in rows])

    worst = {name: max(losses[-1] for losses in result["rows"].values()) for name, result in results.items()}
    missed = [f"{name} is above {limit}" for name, limit in LIMITS.items() if worst.get(name, 0) > limit]
    if worst.get("soft", 0) >= worst.get("majority", math.inf):
        missed.append("soft is no better than majority")
    sys.exit("Missed: " + "; ".join(missed) if missed else 0)


if __name__ == "__main__":
    main()
