"""The share of texts that a model marks as unfamiliar: of its own test file, and in other languages.

    python benchmarks/unfamiliar.py SPLITS [--data NAME...] [--encoder NAME] [--locales FOLDER]

The other languages' sentences are translators' own, from the gettext catalogues under FOLDER. They are about
software, so their English originals show how much of the marking is for the topic.
"""

import argparse
import gettext
import re
import sys
from pathlib import Path

import numpy as np
from measure import print_table

import dissensus

LANGUAGES = ("fr", "de", "es", "it", "pt_BR", "nl", "pl", "tr", "id", "ru", "ar", "ja")
SENTENCES = 200
MOST_OF_ITS_OWN, LEAST_OF_OTHERS = 0.03, 0.85
PLAIN_SENTENCE = re.compile(r"[A-Z]([A-Za-z,']* ){4,40}[A-Za-z]+[.?!]")


def translations(folder: Path) -> list[tuple[str, str]]:
    """A sample of English sentences, each with its translation."""
    pairs = {}
    for path in sorted(folder.glob("LC_MESSAGES/*.mo")):
        try:
            with path.open("rb") as file:
                pairs |= gettext.GNUTranslations(file)._catalog
        except (OSError, ValueError, IndexError):
            continue
    plain = sorted(
        pair for pair in pairs.items() if PLAIN_SENTENCE.fullmatch(str(pair[0])) and pair[0] != pair[1]
    )
    return [plain[at] for at in np.random.default_rng(2).permutation(len(plain))[:SENTENCES]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("splits", type=Path)
    parser.add_argument("--data", nargs="+", default=["popquorn", "sbic"])
    parser.add_argument("--encoder", default="none", help="Every tier marks the same texts.")
    parser.add_argument("--locales", type=Path, default=Path("/usr/share/locale"))
    arguments = parser.parse_args()

    found = {name: pairs for name in LANGUAGES if (pairs := translations(arguments.locales / name))}
    if not found:
        parser.error(f"There are no catalogues under {arguments.locales}.")
    others = {name: [text for _, text in pairs] for name, pairs in found.items()}
    english = [text for text, _ in next(iter(found.values()))]
    rows, missed = [], False
    for name in arguments.data:
        folder = arguments.splits / name
        model = dissensus.train(
            folder / "train.csv", validation=folder / "validation.csv", encoder=arguments.encoder
        )
        own, *rest = (
            model.predict(texts).unfamiliar.mean()
            for texts in (folder / "test.csv", english, *others.values())
        )
        rows.append([name, *(f"{share:.1%}" for share in (own, *rest))])
        missed |= own > MOST_OF_ITS_OWN or min(rest[1:]) < LEAST_OF_OTHERS
    print_table(["Trained on", "Its test texts", "English originals", *others], rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
