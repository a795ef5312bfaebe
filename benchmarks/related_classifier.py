"""What `--encoder toxicity` and `sentiment` gain over the default, and how quickly they encode.

    python benchmarks/related_classifier.py SPLITS [--only gain speed distil test] [--data DATA]

gain    Cross-validated cross entropy on the train and validation parts, without contexts; also on 300 items.
speed   Against the same classifier in transformers, in batches sorted by length. Processor time, so that
        neither side gains from having more threads.
distil  How much of that gain the default encoder keeps when the classifier teaches it: a third of the items
        keep their ratings, a third are the corpus, and a third are scored. With --data, 6,000 texts of
        another published set also join the corpus, and Davidson's tweets give a large one of the same kind.
test    Test scores, with contexts. For reporting only.
"""

import argparse
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from distilling import SETS
from measure import has_vnni, print_table
from quality import HEADLINE, scores

import dissensus
from dissensus.encoders import Encoder
from dissensus.encoders.locate import RELATED_CLASSIFIERS

OFFENSIVE = ("sbic", "convabuse", "popquorn")
# The last pair is unrelated: there the classifier should merely do no harm.
PAIRS = (*((name, "toxicity") for name in OFFENSIVE), ("amazon", "sentiment"), ("csc", "toxicity"))


def development(folder: Path) -> dissensus.Ratings:
    parts = (pl.read_csv(folder / f"{part}.csv", infer_schema=False) for part in ("train", "validation"))
    return dissensus.read(pl.concat(parts).drop("context", strict=False))


def gain(splits: Path) -> list[str]:
    rows, changes = [], {}
    for name, encoder in PAIRS:
        ratings, row = development(splits / name), [name, encoder]
        for part in (ratings, ratings.take(np.random.default_rng(0).permutation(len(ratings)) < 300)):
            default, helped = (dissensus.train(part, encoder=each).held_out for each in (None, encoder))
            before, after = (each.scores["cross_entropy"].value for each in (default, helped))
            changes.setdefault((name, encoder), after / before - 1)
            row += [f"{default.baseline['cross_entropy']:.3f}", f"{before:.3f}"]
            row += [f"{after:.3f} ({after / before - 1:+.1%})"]
        rows.append(row)
    print_table(
        ("Data", "Classifier", "Constant", "Default", "With it", "300 items: constant", "Default", "With it"),
        rows,
    )
    related = [changes[name, "toxicity"] for name in OFFENSIVE]
    print(f"toxicity, on average over the three: {np.mean(related):+.2%}\n")
    missed = {"the gain": np.mean(related) > -0.02 or max(related) > 0, "no harm": changes[PAIRS[-1]] > 0.005}
    return [name for name, is_missed in missed.items() if is_missed]


def speed(splits: Path) -> list[str]:
    rows, missed = [], []
    for name, encoder in PAIRS[:-1]:
        texts = development(splits / name).items["text"].unique().sort().shuffle(seed=0).head(256).to_list()
        published, commit = RELATED_CLASSIFIERS[encoder]
        # As a stored model names it, it runs in transformers.
        peer = Encoder.from_dict({"name": published, "revision": commit, "classifier": True})
        seconds, logits = [], []
        for backend in (peer.backend, Encoder(encoder).backend):
            backend.encode(texts[:4], lambda done: None)
            start = time.process_time()
            logits.append(backend.encode(texts, lambda done: None).logits)
            seconds.append(time.process_time() - start)
        ratio, alike = seconds[0] / seconds[1], np.corrcoef(*(each.ravel() for each in logits))[0, 1]
        rows.append([name, encoder, f"{len(texts) / seconds[1]:.0f}", f"{ratio:.1f}", f"{alike:.4f}"])
        missed += [f"speed on {name}"] * (ratio < (3 if has_vnni() else 1))
    print_table(
        ("Data", "Classifier", "Texts a second a core", "Times transformers", "Logits correlate"), rows
    )
    print(f"This processor has {'' if has_vnni() else 'no '}VNNI.\n")
    return missed


def more_texts(data: Path, encoder: str) -> pl.DataFrame:
    file, options, _ = SETS["davidson" if encoder == "toxicity" else "movies"]
    return dissensus.read(data / file, **options).items.select("text").sample(6_000, seed=0)


def trials(splits: Path, data: Path | None):
    """A title, the classifier, and for each turn the rated items, the corpus and the scored items."""
    for name, encoder in PAIRS[:-1]:
        ratings = development(splits / name)
        thirds = [ratings.take(ratings.units.clusters % 3 == part) for part in range(3)]
        turns = [(thirds[at - 3], thirds[at - 2].items.select("text"), thirds[at - 1]) for at in range(3)]
        yield name, encoder, turns
        if data:
            more = more_texts(data, encoder)
            yield f"{name}, and others", encoder, [(a, pl.concat([b, more]), c) for a, b, c in turns]
    if data:
        file, options, _ = SETS["davidson"]
        ratings = dissensus.read(data / file, **options)
        part = ratings.units.clusters % 16
        corpus, scored = ratings.take(part >= 8).items.select("text"), ratings.take((part > 2) & (part < 8))
        yield "davidson", "toxicity", [(ratings.take(part == at), corpus, scored) for at in range(3)]


def distil(splits: Path, data: Path | None = None) -> list[str]:
    rows, missed = [], []
    for name, encoder, turns in trials(splits, data):
        found = []
        for rated, corpus, scored in turns:
            ways = ({}, {"encoder": encoder, "distil": corpus}, {"encoder": encoder})
            tested = [dissensus.evaluate(dissensus.train(rated, **way), scored) for way in ways]
            found.append(
                [tested[0].baseline["cross_entropy"], *(x.scores["cross_entropy"].value for x in tested)]
            )
        _, default, taught, teacher = losses = np.mean(found, axis=0)
        kept = (default - taught) / (default - teacher)
        rows.append(
            [name, f"{len(rated):,}", f"{len(corpus):,}", *(f"{x:.3f}" for x in losses), f"{kept:.0%}"]
        )
        missed += [f"half of the gain on {name}"] * bool(kept < 0.5)
    print_table(("Data", "Rated", "Corpus", "Constant", "Default", "Taught", "Teacher", "Gain kept"), rows)
    return missed


def test(splits: Path) -> list[str]:
    rows, missed = [], []
    for name, encoder in PAIRS[:-1]:
        found, constant = scores(splits / name, encoder=encoder)
        rows.append([name, encoder, *(f"{found[each]:.3f} ({constant[each]:.3f})" for each in HEADLINE)])
        missed += [name] * (encoder == "sentiment" and found["cross_entropy"] > 1.415)
    print_table(("Data", "Classifier", "Cross entropy (constant)", "Variance MSE (constant)"), rows)
    return missed


def main() -> int:
    parts: dict = {each.__name__: each for each in (gain, speed, distil, test)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("splits", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=["gain", "speed", "distil"])
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    parts["distil"] = partial(distil, data=arguments.data)
    warnings.simplefilter("ignore", dissensus.DissensusWarning)
    missed = [each for name in arguments.only for each in parts[name](arguments.splits)]
    print(f"Missed: {', '.join(missed)}" if missed else "Every target is met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
