"""Annotation tools' exports, recognised by their structure. Each module flattens one tool's into a table."""

from dissensus.reading.formats.tools import (
    argilla,
    doccano,
    google_forms,
    label_studio,
    mturk,
    potato,
    prodigy,
    qualtrics,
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
    qualtrics.FORMAT,
    google_forms.FORMAT,
)
