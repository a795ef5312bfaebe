"""Released flags, names, arguments, JSON keys, columns and routes stay. The list only ever grows."""

from pathlib import Path

from surface import surface

RELEASED = Path(__file__).parent / "fixtures/released-surface.txt"


def test_nothing_released_is_gone():
    assert sorted(set(RELEASED.read_text().splitlines()) - surface()) == []
