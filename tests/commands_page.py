"""The manual's page of commands and flags, from the code. Run this file to write it anew."""

from pathlib import Path

import typer

from dissensus.cli import application

PAGE = Path(__file__).parents[1] / "docs/reference/commands.md"
_OPENING = """# Commands

<!-- Written by `make commands`. Change the help in the code, not this page. -->

The exit status is 0 for a result, 1 where a gate or a request did not pass, and 2 for bad input.
Every `--json` has `caveats`.
"""


def commands_page():
    commands = dict(_commands(typer.main.get_command(application())))
    reading = {each.opts[0]: each for command in commands.values() for each in command.params if _reads(each)}
    parts = [_OPENING]
    for name, command in sorted(commands.items()):
        arguments = [each.metavar or each.name.upper() for each in command.params if not _is_flag(each)]
        parts += [f"## `{' '.join([name, *arguments])}`\n", f"{' '.join(command.help.split())}\n"]
        if own := [each for each in command.params if _is_flag(each) and not _reads(each)]:
            parts.append(_table(own))
        if taken := [each.opts[0] for each in command.params if _reads(each)]:
            others = [flag for flag in reading if flag not in taken]
            which, flags = (" but", others) if len(others) < len(taken) else (":", taken)
            listing = f"{which} {', '.join(f'`{flag}`' for flag in flags)}" if flags else ""
            parts.append(f"Also the [reading options](#reading-options){listing}.\n")
    return "\n".join([*parts, "## Reading options\n", _table(reading.values())])


def _commands(group, start=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{start}{name} ")
        else:
            yield start + name, command


def _is_flag(parameter):
    return parameter.opts[0].startswith("-")


def _reads(parameter):
    return getattr(parameter, "rich_help_panel", None) == "Reading"


def _table(flags):
    rows = ["| Flag | Meaning |", "|---|---|"]
    for each in flags:
        value = "" if each.is_flag else f" {(each.metavar or 'VALUE').split('|')[0]}"
        default = "" if each.is_flag or each.default in (None, (), "") else f" Default: {each.default}."
        meaning = f"{each.help or ''}{' Required.' if each.required else default}".replace("*", r"\*")
        rows.append(f"| `{min(each.opts, key=len)}{value}` | {meaning} |")
    return "\n".join(rows) + "\n"


if __name__ == "__main__":
    PAGE.write_text(commands_page(), encoding="utf-8")
