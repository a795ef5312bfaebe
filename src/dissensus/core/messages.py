"""The parts of a message that are not prose: options, and users' own values."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

_FLAGS = {"settings": "set"}
# Not a context variable: a command's threads speak as it does.
_names_flags = [False]


class Metavar(str):
    """Stands for a value that the user is to choose, as in `option(by=Metavar("COLUMN"))`."""


COLUMN, FILE, LEVEL, NAME, VALUE = map(Metavar, ("COLUMN", "FILE", "LEVEL", "NAME", "VALUE"))


@contextmanager
def naming_flags(wanted: bool = True) -> Iterator[None]:
    """Within the block, `option` gives the command line's flags. Elsewhere it gives Python's keywords."""
    _names_flags.append(wanted)
    try:
        yield
    finally:
        _names_flags.pop()


def names_flags() -> bool:
    return _names_flags[-1]


def option(keyword: str = "", /, **given: object) -> str:
    """An option's name, or options with their values, as this user would type them. Call it when it is said.

    >>> option("min_ratings"), option(rating=["ana", "b en"], nominal=True)
    ('min_ratings=', "rating=['ana', 'b en'], nominal=True")
    >>> with naming_flags():
    ...     option("min_ratings"), option(rating=["ana", "b en"], nominal=True, by=COLUMN)
    ('--min-ratings', "--rating ana --rating 'b en' --nominal --by COLUMN")
    """
    if keyword:
        return _flag(keyword) if names_flags() else f"{keyword}="
    if names_flags():
        return " ".join(word for name, value in given.items() for word in _words(_flag(name), value))
    return ", ".join(f"{name}={_literal(value)}" for name, value in given.items())


def listed(values: Iterable[object], most: int = 12) -> str:
    """Quote values for a message, stopping after the first few."""
    shown = [str(value) for value in islice(values, most + 1)]
    quoted = [repr(value if len(value) <= 60 else value[:57] + "...") for value in shown[:most]]
    return ", ".join(quoted) + (", ..." if len(shown) > most else "")


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _flag(keyword: str) -> str:
    return "--" + _FLAGS.get(keyword, keyword).replace("_", "-")


def _words(flag: str, value: object) -> list[str]:
    if value is True:
        return [flag]
    if isinstance(value, Mapping):
        value = [f"{key}={inner}" for key, inner in value.items()]
    values = value if isinstance(value, list | tuple) else [value]
    return [f"{flag} {each if isinstance(each, Metavar) else shlex.quote(str(each))}" for each in values]


def _literal(value: object) -> str:
    if isinstance(value, list | tuple):
        return _literal(value[0]) if len(value) == 1 else f"[{', '.join(map(_literal, value))}]"
    return value if isinstance(value, Metavar) else repr(value)
