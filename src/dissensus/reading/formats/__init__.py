"""Annotation tools' exports and published data sets, each recognised by its structure."""
