"""Annotation tools' exports, recognised by their structure. Each module flattens one tool's into a table."""

from dissensus.reading.formats.tools import (
    argilla,
    doccano,
    label_studio,
    mturk,
    potato,
    prodigy,
    surveys,
    toloka,
)

TOOLS = (
    label_studio.FORMAT,
    argilla.FORMAT,
    prodigy.FORMAT,
    mturk.FORMAT,
    toloka.FORMAT,
    potato.FORMAT,
    doccano.FORMAT,
    surveys.QUALTRICS,
    surveys.GOOGLE_FORMS,
)
