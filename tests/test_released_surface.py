"""The flags, names, arguments, JSON keys, columns and routes that the manual shows.

A line leaves the list only with an upgrade step in CHANGELOG.md.
"""

from pathlib import Path

from surface import surface

RELEASED = Path(__file__).parent / "fixtures/released-surface.txt"


def test_nothing_that_the_manual_shows_is_gone():
    assert sorted(set(RELEASED.read_text().splitlines()) - surface()) == []
