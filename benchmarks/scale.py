"""How time and memory grow: training on 10,000 and 100,000 items, and scoring 100,000 and a million texts.

    python benchmarks/scale.py SPLITS [--only train|predict|vector|criteria] [--real-embeddings]

A large input is made of the real `sbic` items. Each new text joins the first half of one to the second half
of another, and ends with a new random word, so that texts are distinct and the vocabulary keeps growing. It
takes the first one's ratings. Encoding is not what is timed: the cache is filled beforehand, with the mean
of the two sources' MiniLM vectors plus noise or, given --real-embeddings, by encoding every text.

`vector` trains on and predicts items that have only a 1,536-wide feature. `criteria` trains on four criteria
of the `sbic` texts and on one, each from an empty cache. --shrink N divides every size, for a quick check.
"""

import argparse
import json
import os
import sys
import tempfile
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from measure import DISSENSUS, print_table, run

import dissensus
from dissensus.encoders import Embedded, Encoder
from dissensus.encoders.embedded import unit_rows
from dissensus.encoders.locate import MINILM


def make_input(real, size: int, file: Path, *, for_training: bool, real_embeddings: bool = False) -> None:
    rng = np.random.default_rng(size)
    first, second = rng.integers(len(real), size=(2, size))
    words = [text.split() for text in real.items["text"]]
    starts, ends = [" ".join(w[: len(w) // 2]) for w in words], [" ".join(w[len(w) // 2 :]) for w in words]
    novel = rng.integers(97, 123, (size, 7), dtype=np.uint8).view("S7")[:, 0].astype(str)
    texts = [f"{starts[a]} {ends[b]} {word}" for a, b, word in zip(first, second, novel, strict=True)]
    table = pl.DataFrame({"text": texts})
    if for_training:
        lists = pl.Series([json.dumps(np.repeat(range(len(row)), row).tolist()) for row in real.counts])
        table = table.with_columns(ratings=lists.gather(first))
        encoder = Encoder(MINILM)
        if not real_embeddings:
            sources = encoder.embed(real.items["text"].to_list())
            place = {text: row for row, text in enumerate(texts)}

            def blend(part):
                rows = [place[text] for text in part]
                means = [kind[first[rows]] + kind[second[rows]] for kind in (sources.vectors, sources.inner)]
                noisy = [unit_rows(mean + rng.normal(0, 0.02, mean.shape)) for mean in means]
                return Embedded.of(*noisy, np.zeros(len(rows), dtype=bool))

            encoder.remote = lambda name, revision, parts: map(blend, parts)
        encoder.embed(texts)
    table.write_csv(file)


def make_vectors(size: int, file: Path) -> None:
    """Three ratings an item, which follow one direction of its vector."""
    rng = np.random.default_rng(size)
    place = rng.normal(size=size).astype(np.float32)
    vectors = rng.standard_normal((size, 1536), np.float32)
    vectors[:, :200] += place[:, None] / 2
    ratings = (3 + place[:, None] + rng.normal(0, 0.7, (size, 3))).round().clip(1, 5).astype(int)
    pl.DataFrame({"item": range(size), "ratings": ratings.tolist(), "vector": vectors}).write_parquet(file)


def in_own_process(make, *arguments, **options) -> None:
    """A child starts with its parent's peak memory on record, so the parent must stay small."""
    maker = get_context("spawn").Process(target=make, args=arguments, kwargs=options)
    maker.start()
    maker.join()
    if maker.exitcode:
        sys.exit(maker.exitcode)


def is_linear(runs, job: str, sizes) -> bool:
    small, large = (runs[job, size] for size in sizes)
    print(f"{job}: ten times the items take {large.seconds / small.seconds:.1f} times as long.")
    return large.seconds <= 13 * small.seconds and large.peak_megabytes <= 6000


def train(real, folder, runs, given) -> bool:
    sizes, file = (10_000 // given.shrink, 100_000 // given.shrink), folder / "input.csv"
    for size in sizes:
        in_own_process(make_input, real, size, file, for_training=True, real_embeddings=given.real_embeddings)
        runs["train", size] = run(*DISSENSUS, "train", file, "-o", folder / "model")
    return is_linear(runs, "train", sizes)


def predict(real, folder, runs, given) -> bool:
    sizes, file = (100_000 // given.shrink, 1_000_000 // given.shrink), folder / "input.csv"
    run(*DISSENSUS, "train", *real.receipt.files, "--encoder", "none", "-o", folder / "model")
    for size in sizes:
        in_own_process(make_input, real, size, file, for_training=False)
        runs["predict", size] = run(*DISSENSUS, "predict", folder / "model", file, "-o", folder / "out.csv")
    growth = runs["predict", sizes[1]].peak_megabytes / runs["predict", sizes[0]].peak_megabytes
    print(f"Ten times the texts take {growth:.2f} times the memory.")
    return growth <= 1.3


def vector(real, folder, runs, given) -> bool:
    sizes, file = (10_000 // given.shrink, 100_000 // given.shrink), folder / "input.parquet"
    for size in sizes:
        in_own_process(make_vectors, size, file)
        runs["train, vector", size] = run(
            *DISSENSUS, "train", file, "--feature", "vector", "-o", folder / "model"
        )
        runs["predict, vector", size] = run(
            *DISSENSUS, "predict", folder / "model", file, "-o", folder / "out.csv"
        )
    return is_linear(runs, "train, vector", sizes) & is_linear(runs, "predict, vector", sizes)


def criteria(real, folder, runs, given) -> bool:
    """The other three criteria are the real ratings, each with a fifth of them shuffled."""
    some, rng = real.take(np.arange(0, len(real), given.shrink)), np.random.default_rng(0)
    table = some.to_polars()
    asked = {
        name: table["rating"].zip_with(
            pl.Series(rng.random(len(table)) >= 0.2), table["rating"].shuffle(seed)
        )
        for seed, name in enumerate("bcd")
    }
    table.rename({"rating": "a"}).with_columns(**asked).write_csv(folder / "input.csv")
    command = (*DISSENSUS, "train", folder / "input.csv", "-o", folder / "model", "--criteria")
    one, four = (run(*command, names, DISSENSUS_CACHE=str(folder / names)) for names in ("a", "a,b,c,d"))
    runs["train, one criterion", len(some)], runs["train, four criteria", len(some)] = one, four
    print(f"Four criteria take {four.seconds / one.seconds:.2f} times as long as one.")
    return four.seconds < 3 * one.seconds


def main() -> int:
    jobs = {job.__name__: job for job in (train, predict, vector, criteria)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("splits", type=Path)
    parser.add_argument("--only", choices=jobs)
    parser.add_argument("--real-embeddings", action="store_true")
    parser.add_argument("--shrink", type=int, default=1)
    given = parser.parse_args()

    real, runs = dissensus.read(sorted((given.splits / "sbic").glob("*.csv"))), {}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DISSENSUS_CACHE"] = folder
        met = [
            job(real, Path(folder), runs, given) for name, job in jobs.items() if given.only in (None, name)
        ]
    rows = [
        (job, f"{size:,}", f"{r.seconds:.1f}", f"{r.peak_megabytes:,.0f}") for (job, size), r in runs.items()
    ]
    print_table(("Job", "Items", "Seconds", "Peak MB"), rows)
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
