"""Shorthands for tests of files."""

from contextlib import closing
from pathlib import Path

import opdis_gpu as og
from opdis_gpu._files.api import downsample_file
from opdis_gpu._io import formats
from opdis_gpu._io.source import Reading

QUICK = {"n_trials": 20, "rng": 1, "n_jobs": 1}


def sample(inputs, output, size=12, **options):
    return downsample_file(inputs, output, size, **QUICK | {"force": True} | options)


def chosen(result):
    (rows,) = result.indices.values()
    return rows.tolist()


def expected(data, size=12, **options):
    """The library's rows for a table in memory."""
    return og.downsample(data, size, **QUICK | options).indices.tolist()


def saved(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def numbers(path, **reading):
    """A file's numeric columns, as lists."""
    with closing(formats.read(Path(path), Reading(**reading))) as source:
        return {n: source.parsed(n).tolist() for n in source.names if source.holds_numbers(n)}


def said(result):
    return " ".join(str(result).split())
