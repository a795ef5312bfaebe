"""`predict` in each tier, as ratios to the usual script (peer.py) on the same texts and cores.

    python benchmarks/speed.py SPLITS [--data convabuse sbic] [--texts 1500] [--repeats 3] [--plot tiers.png]

Each data set gives a random sample of its distinct texts, without contexts. The cache starts empty every
time. Start-up is left out, except for `train`, which is timed as a whole process. Cross entropy is
cross-validated on up to 2,500 items of the train part.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import torch
from measure import DISSENSUS, has_vnni, print_table, run
from peer import MINILM, new_head
from sentence_transformers import SentenceTransformer

import dissensus
from dissensus.render.charts import COLOURS, new_axes

DATA_SETS = ("convabuse", "sbic", "popquorn", "csc", "amazon", "dices")
MOST_TRAINING_ITEMS = 2500
TIERS = {"fp32": "Xenova/all-MiniLM-L6-v2", "minilm": "minilm", "static": "static", "none": "none"}
# Times the peer's speed, on every set. The 8-bit encoder's mark, and its mean of 2, take VNNI.
REQUIRED = {"minilm": 1.75, "static": 40.0, "none": 80.0}


def distinct_texts(folder: Path, most: int) -> list[str]:
    texts = pl.concat(pl.read_csv(file, infer_schema=False)["text"] for file in sorted(folder.glob("*.csv")))
    return texts.drop_nulls().unique(maintain_order=True).shuffle(seed=0).head(most).to_list()


def race(contenders, repeats: int, scratch: Path) -> dict[str, float]:
    """Each one's best seconds. They take turns, so that a slow spell of the machine hits all alike."""
    best, before = dict.fromkeys(contenders, float("inf")), os.environ.get("DISSENSUS_CACHE", "")
    for _ in range(repeats):
        for name, contender in contenders.items():
            os.environ["DISSENSUS_CACHE"] = tempfile.mkdtemp(dir=scratch)
            start = time.perf_counter()
            contender()
            best[name] = min(best[name], time.perf_counter() - start)
    os.environ["DISSENSUS_CACHE"] = before
    return best


def throughput(folder: Path, peer, most: int, repeats: int, scratch: Path):
    """The peer's texts a second; each tier's speed over it; each tier's cross entropy, and the constant's."""
    texts, file = distinct_texts(folder, most), scratch / "texts.csv"
    pl.DataFrame({"text": texts}).write_csv(file)
    rows = pl.read_csv(folder / "train.csv", infer_schema=False).drop("context", strict=False)
    ratings = dissensus.read(rows)
    ratings = ratings.take(np.random.default_rng(0).permutation(len(ratings)) < MOST_TRAINING_ITEMS)
    models = {tier: dissensus.train(ratings, encoder=encoder) for tier, encoder in TIERS.items()}
    head = new_head(len(ratings.scale)).eval()

    def peer_predict():
        vectors = peer.encode(pl.read_csv(file, infer_schema=False)["text"].to_list())
        with torch.no_grad():
            pl.DataFrame(head(torch.tensor(vectors)).softmax(1).numpy()).write_csv(scratch / "peer.csv")

    def ours(model):
        return lambda: dissensus.predict(model, file, scratch / "out.csv")

    peer.encode(texts[:32])
    race({tier: lambda model=model: model.predict(texts[:32]) for tier, model in models.items()}, 1, scratch)
    seconds = race(
        {"peer": peer_predict} | {tier: ours(model) for tier, model in models.items()}, repeats, scratch
    )
    # A run of a fast tier lasts a tenth of a second, which one hiccup of the machine can double.
    again = race({tier: ours(models[tier]) for tier in ("static", "none")}, 3 * repeats, scratch)
    seconds |= {tier: min(seconds[tier], best) for tier, best in again.items()}
    losses = {tier: model.held_out.scores["cross_entropy"].value for tier, model in models.items()}
    losses["constant"] = models["none"].held_out.baseline["cross_entropy"]
    return len(texts) / seconds["peer"], {tier: seconds["peer"] / seconds[tier] for tier in TIERS}, losses


def training(folder: Path, repeats: int, scratch: Path) -> dict[str, float]:
    files = folder / "train.csv", folder / "validation.csv"
    ours = (*DISSENSUS, "train", files[0], "--validation", files[1], "-o", scratch / "model")
    peer = (sys.executable, Path(__file__).with_name("peer.py"), *files)
    return race({"peer": lambda: run(*peer), "ours": lambda: run(*ours)}, repeats, scratch)


def plot(found: dict, path: Path) -> None:
    figure, axes = new_axes()
    for tier, colour in zip(TIERS, COLOURS, strict=False):
        speed = [ratios[tier] for _, ratios, _ in found.values()]
        loss = [100 * (losses[tier] / losses["minilm"] - 1) for *_, losses in found.values()]
        axes.scatter(speed, loss, color=colour, label=tier, alpha=0.8)
    axes.set(xscale="log", xlabel="Times as fast as the peer", ylabel="Cross entropy above minilm's (%)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(frameon=False, title="A dot a data set")
    figure.savefig(path, dpi=140)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("splits", type=Path)
    parser.add_argument("--data", nargs="+", default=DATA_SETS)
    parser.add_argument("--texts", type=int, default=1500)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()

    peer = SentenceTransformer(MINILM)
    with tempfile.TemporaryDirectory() as scratch:
        found = {
            name: throughput(arguments.splits / name, peer, arguments.texts, arguments.repeats, Path(scratch))
            for name in arguments.data
        }
    print_table(
        ("Data", "Peer, texts a second", *TIERS, "Constant"),
        [
            (
                name,
                f"{rate:.0f}",
                *(f"{ratios[t]:.3g} ({losses[t]:.3f})" for t in TIERS),
                f"({losses['constant']:.3f})",
            )
            for name, (rate, ratios, losses) in found.items()
        ],
    )
    print("Times as fast as the peer (cross entropy).")
    if arguments.plot:
        plot(found, arguments.plot)

    speeds = {name: ratios for name, (_, ratios, _) in found.items()}
    missed = []
    for name, ratios in speeds.items():
        required = REQUIRED if has_vnni() else REQUIRED | {"minilm": ratios["fp32"]}
        missed += [f"{tier} on {name}" for tier, least in required.items() if ratios[tier] < least]
    if not has_vnni():
        print("This processor has no VNNI, so minilm need only be no slower than fp32.")
    elif np.mean([ratios["minilm"] for ratios in speeds.values()]) < 2:
        missed.append("minilm on average")
    print(f"Below the target: {', '.join(missed)}" if missed else "Every target is met.")
    with tempfile.TemporaryDirectory() as scratch:
        trained = training(arguments.splits / "sbic", 1, Path(scratch))
    print(f"train on sbic: {trained['ours']:.0f} s; the peer, {trained['peer']:.0f} s.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
