"""Which methods a study runs, and each one's encoder and settings. All is checked before any training."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, cast

from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed, option
from dissensus.core.progress import log
from dissensus.core.ratings import Ratings
from dissensus.encoders import Encoder
from dissensus.models.fitting import EncoderArg, open_encoders
from dissensus.models.method import Ability, build_settings
from dissensus.models.registry import DEFAULT_METHOD, PAPER_OBJECTIVES, check_method, method_type


@dataclass(frozen=True, eq=False)
class Contender:
    """`inputs` names the verdicts and features that it reads."""

    name: str
    encoders: tuple[Encoder, ...]
    inputs: list[str]
    settings: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        name, revision = self.encoders[0].identity
        further = [f"encoder {Path(each.name).name}" for each in self.encoders[1:]]
        return {
            "encoder": name,
            "revision": revision,
            "inputs": [*further, *self.inputs],
            "settings": self.settings,
        }


def line_up(
    methods: str | Sequence[str] | None,
    encoder: str | Sequence[str] | None,
    settings: Mapping[str, object],
    ratings: Ratings,
) -> list[Contender]:
    """A setting's key is `KEY`, for every method that has it, or `METHOD.KEY`; `encoder` is a key too."""
    names = _default_methods(encoder, ratings) if methods is None else _parse(methods)
    side_inputs = list(dict.fromkeys(each.name for each in ratings.units.inputs))
    contenders, left_out = [], []
    shared: dict[str, Encoder] = {}
    for name, given in _share_out({"encoder": encoder, **settings}, names).items():
        asked = open_encoders(cast("EncoderArg", given.pop("encoder")), name, ratings.has_text)
        # Methods share an encoder, and it remembers, so each text is embedded once in the whole study.
        encoders = tuple(shared.setdefault(each.name, Encoder(each.name, remember=True)) for each in asked)
        _check_suits(name, encoders[0], ratings)
        try:
            checked = asdict(build_settings(method_type(name).settings_type, given))
        except DissensusError as error:
            raise DissensusError(f"For the method {name!r}: {error}") from None
        if Ability.SIDE_INPUTS in method_type(name).abilities:
            contenders.append(Contender(name, encoders, side_inputs, checked))
        else:
            contenders.append(Contender(name, encoders[:1], [], checked))
            left_out += [name] if side_inputs or encoders[1:] else []
    if left_out:
        warn(f"Only the text and the first encoder reach {', '.join(left_out)}, which cannot read more.")
    return contenders


def _parse(methods: str | Sequence[str]) -> list[str]:
    given = methods.split(",") if isinstance(methods, str) else methods
    names = list(dict.fromkeys(name.strip().lower() for name in given if name.strip()))
    if not names:
        raise DissensusError(f"Name at least one method, as in {option(methods='mixture,kl')}.")
    return list(map(check_method, names))


def _default_methods(encoder: str | Sequence[str] | None, ratings: Ratings) -> list[str]:
    """The default model, and those of the paper's methods that make sense for these ratings."""
    if open_encoders(encoder, DEFAULT_METHOD, ratings.has_text)[0].is_none:
        log.info("Leaving out the paper's methods, which need texts and an encoder.")
        return [DEFAULT_METHOD]
    try:
        method_type(PAPER_OBJECTIVES[0])
    except DissensusError as error:
        raise DissensusError(
            f"{error}\nOr leave the paper's methods out with {option(methods='mixture')}."
        ) from None
    from dissensus.models.neural.heads import unmet_need

    needs = {name: unmet_need(name, ratings) for name in PAPER_OBJECTIVES}
    for need in dict.fromkeys(filter(None, needs.values())):
        log.info(
            f"Leaving out what needs {need}: {', '.join(name for name in needs if needs[name] == need)}."
        )
    return [DEFAULT_METHOD, *(name for name in needs if needs[name] is None)]


def _check_suits(name: str, encoder: Encoder, ratings: Ratings) -> None:
    if encoder.is_none and Ability.NO_ENCODER not in method_type(name).abilities:
        if not ratings.has_text:
            raise DissensusError(f"The method {name!r} needs texts. Name their column with {option('text')}.")
        raise DissensusError(
            f"The method {name!r} needs an encoder. Only 'mixture' goes without: "
            + option(settings={"mixture.encoder": "none"})
        )
    if name in PAPER_OBJECTIVES:
        from dissensus.models.neural.heads import check_needs

        check_needs(name, ratings)


def _share_out(settings: Mapping[str, object], names: list[str]) -> dict[str, dict[str, object]]:
    known = {
        name: {"encoder", *(field.name for field in fields(method_type(name).settings_type))}
        for name in names
    }
    shares: dict[str, dict[str, object]] = {name: {} for name in names}
    # A setting for one method comes last, so that it wins over the same setting for all.
    for key in sorted(settings, key=lambda key: "." in key):
        method, _, setting = key.rpartition(".")
        setting = setting.replace("-", "_")
        if method and method not in names:
            raise DissensusError(f"The setting {key!r} names a method outside this study ({listed(names)}).")
        takers = [method] if method else [name for name in names if setting in known[name]]
        if not takers:
            every = sorted(set().union(*known.values()))
            raise DissensusError(
                f"No method here has the setting {key!r}. They have {listed(every, most=50)}."
            )
        for name in takers:
            shares[name][setting] = settings[key]
    return shares
