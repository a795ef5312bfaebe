"""Replay `amazon` and `dices`: learn from train and validation, and buy the test items' ratings back.

python benchmarks/spending.py SPLITS
"""

import argparse
from pathlib import Path

from measure import print_table

import dissensus

# How many ratings `estimate` may take to match raw shares from five.
MATCHES_FIVE = {"amazon": 3, "dices": 1}


def errors_of(replay):
    return {
        policy: {point.ratings: point.error.value for point in curve}
        for policy, curve in replay.findings.curves.items()
    }


def requirements(name, shares, decisions):
    enough = MATCHES_FIVE[name]
    yield (
        f"estimate from {enough} is as good as raw shares from 5",
        shares["even"][enough] <= shares["raw"][5],
    )
    yield (
        "estimate is never worse than raw shares",
        all(shares["even"][n] <= raw for n, raw in shares["raw"].items()),
    )
    for spent in (2, 3):
        even = decisions["even"][spent]
        yield f"three rounds beat even spending at {spent}", decisions["rounds"][spent] < even
        yield (
            f"one round is within a twentieth of it at {spent}",
            decisions["one_round"][spent] <= 1.05 * even,
        )
    if name == "dices":
        best = max(decisions[policy][1] for policy in ("even", "one_round", "rounds"))
        yield "one rating beats a majority of 5, under every policy", best < decisions["raw"][5]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", type=Path, help="A folder with NAME/{train,validation,test}.csv.")
    parser.add_argument("--develop", action="store_true", help="Learn from train, and replay validation.")
    arguments = parser.parse_args()
    *learnt, replayed = ("train", "validation") if arguments.develop else ("train", "validation", "test")

    verdicts = []
    for name in MATCHES_FIVE:
        folder, errors = arguments.splits / name, []
        for cut in (None, 1):
            training = [folder / f"{part}.csv" for part in learnt]
            replay = dissensus.replay(folder / f"{replayed}.csv", training=training, cut=cut)
            print(f"\n{name}\n{replay}")
            if cut:
                recall = replay.recall_table()
                print_table(recall.headers, recall.rows)
            errors.append(errors_of(replay))
        verdicts += [
            (name, wanted, "met" if met else "MISSED") for wanted, met in requirements(name, *errors)
        ]
    print()
    print_table(("Data", "Requirement", "Verdict"), verdicts)
    raise SystemExit(any(verdict != "met" for *_, verdict in verdicts))


if __name__ == "__main__":
    main()
