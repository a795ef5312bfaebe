"""What verdicts, features and a second encoder add on test files, beside multinomial logistic regression.

    python benchmarks/side_inputs.py JUDGED SPLITS [--only cebab snli summeval amazon]

JUDGED holds `cebab`, `snli` and `summeval`, and SPLITS `amazon`.
docs/methods/default-model.md says what they are.
The logistic regression gets the same inputs, the text as its embedding, and the penalty that five-fold
cross-validation picks. It is also fitted without the text, and the better test score of the two counts.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from measure import print_table
from sklearn.linear_model import LogisticRegression

import dissensus
from dissensus.core.verdicts import Verdicts
from dissensus.encoders import Encoder
from dissensus.stats.shares import shares_of
from dissensus.stats.splits import assign_folds

CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def entropy(counts, shares):
    return -(shares_of(counts) * np.log(shares)).sum(axis=1).mean()


def ours(model, test):
    return entropy(test.counts, model.predict_items(test.units).shares)


def constant(model, test):
    return entropy(test.counts, np.array(model.constant.shares))


def having(ratings, **inputs):
    return replace(ratings, units=replace(ratings.units, **inputs))


def logistic(training, test, groups):
    def columns(ratings, with_text):
        found = [each.values @ each.scale.values for each in ratings.units.verdicts]
        found += [values.to_numpy() for values in ratings.units.features.values()]
        embedded = Encoder("minilm").embed_items(ratings.items, ratings.has_context) if with_text else []
        return np.column_stack(found), [part.vectors for part in embedded if part]

    def fit(inputs, counts, strength):
        rows, levels = np.nonzero(counts)
        return LogisticRegression(C=strength, max_iter=500).fit(
            inputs[rows], levels, shares_of(counts)[rows, levels]
        )

    scores, folds, counts = [], assign_folds(groups, 5, 0), training.counts
    for with_text in {False, training.has_text}:
        (side, text), (test_side, test_text) = columns(training, with_text), columns(test, with_text)
        centre, spread = np.nanmean(side, axis=0), np.nanstd(side, axis=0)
        inputs = np.hstack([np.nan_to_num((side - centre) / spread), *text])
        test_inputs = np.hstack([np.nan_to_num((test_side - centre) / spread), *test_text])

        def validated(strength, inputs=inputs):
            fits = ((folds == k, fit(inputs[folds != k], counts[folds != k], strength)) for k in range(5))
            return sum(entropy(counts[rows], each.predict_proba(inputs[rows])) for rows, each in fits)

        best = fit(inputs, counts, min((0.003, 0.01, 0.03, 0.1, 0.3, 1, 10), key=validated))
        scores.append(entropy(test.counts, best.predict_proba(test_inputs)))
    return min(scores)


def with_noise(ratings, rng):
    noise = {f"noise {number}": pl.Series(rng.normal(size=len(ratings))) for number in range(20)}
    return having(ratings, features={**ratings.units.features, **noise})


def with_random_judge(ratings, rng):
    answers = np.eye(len(ratings.scale))[rng.integers(len(ratings.scale), size=len(ratings))]
    judge = Verdicts(
        "random",
        "",
        "rating",
        ratings.scale,
        answers,
        np.ones(len(ratings), int),
        np.zeros(len(ratings), int),
    )
    return having(ratings, verdicts=(*ratings.units.verdicts, judge))


def without(ratings, blank):
    """`blank` is judges by items."""
    verdicts = [
        replace(each, values=np.where(rows[:, None], np.nan, each.values), samples=each.samples * ~rows)
        for each, rows in zip(ratings.units.verdicts, blank, strict=True)
    ]
    return having(ratings, verdicts=tuple(verdicts))


def beside_text(folder, limit, **options):
    """Rows of a title, a cross entropy and the most that it may be."""
    training, test = (dissensus.read(folder / f"{part}.csv", **options) for part in ("train", "test"))
    model, plain = dissensus.train(training), dissensus.train(having(training, features={}, verdicts=()))
    score, from_text = ours(model, test), ours(plain, test)
    peer = logistic(training, test, training.units.clusters)
    yield "Constant", constant(model, test), None
    yield "Text alone", from_text, None
    yield "Logistic regression", peer, None
    yield "All inputs", score, min(limit, peer) if training.units.verdicts else limit
    rng = np.random.default_rng(0)
    for title, add in (("and 20 columns of noise", with_noise), ("and a random judge", with_random_judge)):
        yield title, ours(dissensus.train(add(training, rng)), add(test, rng)), 1.01 * score
    if judges := len(test.units.verdicts):
        at_random = rng.random((judges, len(test))) < 0.5
        yield "less half of the verdicts", ours(model, without(test, at_random)), from_text
        yield (
            "less all verdicts of half of the items",
            ours(model, without(test, [at_random[0]] * judges)),
            from_text,
        )


def cebab(judged, splits):
    return beside_text(judged / "cebab", 1.06, verdicts=judged / "cebab/verdicts.csv")


def snli(judged, splits):
    return beside_text(judged / "snli", 0.75, feature="logit_*")


def summeval(judged, splits):
    """Every fourth article is for testing. Each criterion reads the verdicts on all four."""
    scores = []
    for ratings in dissensus.read(
        judged / "summeval/ratings.csv", verdicts=judged / "summeval/verdicts.csv"
    ).values():
        articles = ratings.items["item"].str.extract(r"^(\d+)").cast(int).to_numpy()
        training, test = ratings.take(articles % 4 != 3), ratings.take(articles % 4 == 3)
        model = dissensus.train(training)
        scores.append(
            (constant(model, test), logistic(training, test, articles[articles % 4 != 3]), ours(model, test))
        )
    baseline, peer, score = np.mean(scores, axis=0)
    return [("Constant", baseline, None), ("Logistic regression", peer, None), ("All inputs", score, peer)]


def amazon(judged, splits):
    training = dissensus.read([splits / f"amazon/{part}.csv" for part in ("train", "validation")])
    test, plain = dissensus.read(splits / "amazon/test.csv"), dissensus.train(training)
    yield "Constant", constant(plain, test), None
    yield "Text alone", ours(plain, test), None
    yield "With the classifier", ours(dissensus.train(training, encoder=["minilm", CLASSIFIER]), test), 1.41


def main() -> int:
    studies = {each.__name__: each for each in (cebab, snli, summeval, amazon)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("judged", type=Path)
    parser.add_argument("splits", type=Path)
    parser.add_argument("--only", nargs="+", choices=studies, default=list(studies))
    given = parser.parse_args()
    rows = [(name, *row) for name in given.only for row in studies[name](given.judged, given.splits)]
    print_table(
        ("Data", "Model", "Cross entropy", "At most"),
        [(name, title, f"{score:.4f}", f"{most:.4f}" if most else "") for name, title, score, most in rows],
    )
    return any(most and score > most for *_, score, most in rows)


if __name__ == "__main__":
    sys.exit(main())
