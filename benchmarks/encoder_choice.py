"""What another encoder gains over the default one, in English and in Arabic, with paired intervals."""

import argparse
from dataclasses import replace
from pathlib import Path

from measure import print_table

import dissensus
from dissensus.encoders.locate import ONNX_MINILM
from dissensus.stats.scoring.metrics import TITLES

MPNET = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
METRICS = ("cross_entropy", "variance_mse", "variance_spearman")


def print_study(title, encoders, methods, source, **arguments):
    """The studies share their splits, so their runs can be scored as one."""
    merged = None
    for encoder in (ONNX_MINILM, *encoders):
        usable = [name for name in methods if encoder != "none" or name == "mixture"]
        if not usable:
            continue
        study = dissensus.compare(source, encoder=encoder, methods=usable, **arguments)
        merged = merged or replace(study, splits=[replace(split, runs={}) for split in study.splits])
        for into, split in zip(merged.splits, study.splits, strict=True):
            into.runs.update({(name, encoder): split.runs[name] for name in usable})
            into.runs["constant", ""] = split.runs["constant"]

    rows = []
    for method, encoder in sorted(merged.splits[0].runs, key=lambda row: row[0]):
        gain = merged.differences.get(((method, encoder), (method, ONNX_MINILM)), {}).get("cross_entropy")
        scores = [f"{merged.scores[method, encoder][metric].mean:.3f}" for metric in METRICS]
        interval = f"{gain.value:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})" if gain else ""
        rows.append([method, encoder.rpartition("/")[2], *scores, interval])
    print_table([title, "Encoder", *map(TITLES.get, METRICS), "Cross entropy less the default's"], rows)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder that holds lewidi/ArMIS_*.json")
    parser.add_argument("splits", type=Path, help="The folder that holds convabuse/")
    parser.add_argument("--methods", nargs="+", default=["mixture", "kl"])
    arguments = parser.parse_args()

    armis = [arguments.data / "lewidi" / f"ArMIS_{part}.json" for part in ("train", "dev", "test")]
    print_study("ArMIS", [MULTILINGUAL, "none"], arguments.methods, armis)
    train, validation, test = (
        arguments.splits / "convabuse" / f"{part}.csv" for part in ("train", "validation", "test")
    )
    fixed = {"validation": validation, "test": test, "seeds": 1}
    print_study("ConvAbuse", [MPNET, "none"], arguments.methods, train, **fixed)


if __name__ == "__main__":
    main()
