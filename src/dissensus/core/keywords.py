"""Messages are written with the command line's flags. Python callers read them with keywords."""

import re
import shlex

_KEYWORDS = {"set": "settings"}
_SWITCHES = {"nominal", "by-rater", "ignore-raters", "redact"}
_ONLY_ON_THE_COMMAND_LINE = {"json", "help", "host", "port", "clear"}
_PLACEHOLDER = re.compile(r"COLUMN|CORPUS|FILE|FOLDER|LEVEL|MODEL|N|NAME|RATER?|STEP|TEXT|URL|VALUE")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")

_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_WORD = r"""(?:(?:'[^'\n]*'|"'")+|"[^"\\\n]*"|(?!--)[^\s'"()\\]*[^\s'"()\\.,;:?])"""
_FLAG = r"--[a-z]+(?:-[a-z]+)*(?![\w/-]|\.\w)"
# Users' quoted values and commands to type are passed over.
_PIECE = re.compile(rf"(?<!\w)(?:{_QUOTED})|`[^`]*`|pip install .*|(?<![^\s(])(?P<flag>{_FLAG})")
_NEXT_WORD = re.compile(rf" ({_WORD})(?=[\s).,;:?]|$)")
_NEXT_FLAG = re.compile(rf" ({_FLAG})")

# In `pass --text tweet` the word is a value, and in `--text names a column` it is not.
_ADVICE = re.compile(r"(?i)\b(pass|with|use|add|try|as|as in|need)\s$")
_CLAUSE_END = re.compile(r"$|[.,;:)?\n]| (or|and) --| --")
_PROSE = re.compile(
    r"the|and|or|if|to|for|in|is|of|on|out|so|too|with|as|at|by|again|alone|here|instead|first|"
    r"only|when|where|unless|takes|needs|names|does|do"
)


def with_keywords(message: str) -> str:
    """The message as a Python caller should read it.

    >>> with_keywords("The column '--x' is unknown. Pass --rating ana --rating ben --nominal, or drop --cut.")
    "The column '--x' is unknown. Pass rating=['ana', 'ben'], nominal=True, or drop cut=."
    """
    done, at = [], 0
    while piece := _PIECE.search(message, at):
        if piece["flag"] and piece["flag"][2:] not in _ONLY_ON_THE_COMMAND_LINE:
            given, end = _run_of_flags(message, piece.start(), piece["flag"])
            done += [message[at : piece.start()], ", ".join(_argument(*each) for each in given.items())]
        else:
            end = piece.end()
            done.append(message[at:end])
        at = end
    return "".join([*done, message[at:]])


def _run_of_flags(message: str, start: int, flag: str) -> tuple[dict[str, list[str]], int]:
    """The values of flags that follow each other, and where they end."""
    given: dict[str, list[str]] = {}
    at = start + len(flag)
    while True:
        is_advice = bool(given or _ADVICE.search(message, max(start - 8, 0), start))
        values = given.setdefault(flag[2:], [])
        word = None if flag[2:] in _SWITCHES else _NEXT_WORD.match(message, at)
        if word and _is_value(word, flag, is_advice):
            values.append(word[1])
            at = word.end()
        if not (following := _NEXT_FLAG.match(message, at)):
            return given, at
        flag, at = following[1], following.end()


def _is_value(word: re.Match[str], flag: str, is_advice: bool) -> bool:
    if not (word[1].isalpha() and word[1].islower()) or word.string.startswith(f" or {flag} ", word.end()):
        return True
    if _NEXT_FLAG.match(word.string, word.end()):
        return word[1] not in ("or", "and", "with", "to", "of", "for", "needs", "takes", "without")
    takes_a_name = flag in ("--layout", "--format", "--method") or word[1] == "none"
    ends_clause = bool(_CLAUSE_END.match(word.string, word.end()))
    if word[1] in ("a", "an"):
        return ends_clause
    return not _PROSE.fullmatch(word[1]) and (is_advice or takes_a_name or ends_clause)


def _argument(flag: str, words: list[str]) -> str:
    name = _KEYWORDS.get(flag, flag.replace("-", "_"))
    if flag in _SWITCHES:
        return f"{name}=True"
    if flag == "set" and words:
        return f"{name}={dict(_unquoted(word).partition('=')[::2] for word in words)}"
    values = [
        word if _PLACEHOLDER.fullmatch(word) or _NUMBER.fullmatch(word) else repr(_unquoted(word))
        for word in words
    ]
    return f"{name}={''.join(values)}" if len(values) < 2 else f"{name}=[{', '.join(values)}]"


def _unquoted(word: str) -> str:
    return "".join(shlex.split(word))
