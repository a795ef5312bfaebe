"""How time and memory grow: training on 10,000 and 100,000 items, and scoring 100,000 and a million texts.

    python benchmarks/scale.py SPLITS [--only train|predict] [--real-embeddings]

A large input is made of the real `sbic` items. Each new text joins the first half of one to the second half
of another, and ends with a new random word, so that texts are distinct and the vocabulary keeps growing. It
takes the first one's ratings. Encoding is not what is timed: the cache is filled beforehand, with the mean
of the two sources' MiniLM vectors plus noise or, given --real-embeddings, by encoding every text.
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


def in_own_process(*arguments, **options) -> None:
    """A child starts with its parent's peak memory on record, so the parent must stay small."""
    maker = get_context("spawn").Process(target=make_input, args=arguments, kwargs=options)
    maker.start()
    maker.join()
    if maker.exitcode:
        sys.exit(maker.exitcode)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("splits", type=Path)
    parser.add_argument("--only", choices=["train", "predict"])
    parser.add_argument("--real-embeddings", action="store_true")
    arguments = parser.parse_args()

    files = sorted((arguments.splits / "sbic").glob("*.csv"))
    real, runs, missed = dissensus.read(files), {}, False
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DISSENSUS_CACHE"] = folder
        file, model = Path(folder, "input.csv"), Path(folder, "model")
        if arguments.only != "predict":
            for size in (10_000, 100_000):
                in_own_process(real, size, file, for_training=True, real_embeddings=arguments.real_embeddings)
                runs["train", size] = run(*DISSENSUS, "train", file, "-o", model)
            small, large = runs["train", 10_000], runs["train", 100_000]
            print(f"Ten times the items take {large.seconds / small.seconds:.1f} times as long.")
            missed |= large.seconds > 13 * small.seconds or large.peak_megabytes > 6000
        if arguments.only != "train":
            run(*DISSENSUS, "train", *files, "--encoder", "none", "-o", model)
            for size in (100_000, 1_000_000):
                in_own_process(real, size, file, for_training=False)
                runs["predict", size] = run(*DISSENSUS, "predict", model, file, "-o", Path(folder, "out.csv"))
            growth = runs["predict", 1_000_000].peak_megabytes / runs["predict", 100_000].peak_megabytes
            print(f"Ten times the texts take {growth:.2f} times the memory.")
            missed |= growth > 1.3
    rows = [
        (job, f"{size:,}", f"{r.seconds:.1f}", f"{r.peak_megabytes:,.0f}") for (job, size), r in runs.items()
    ]
    print_table(("Job", "Items", "Seconds", "Peak MB"), rows)
    return missed


if __name__ == "__main__":
    sys.exit(main())
