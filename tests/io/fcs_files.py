"""FCS files built by hand, sharing no code with the package."""

import numpy as np

DATA_AT = 2048
VALUES = np.random.default_rng(0).normal(500, 100, (40, 3)).astype("<f4")
NAMES = ("FSC-A", "CD4", "CD8")


def keywords(names=NAMES, count=40, kind="F", bits=32, order="1,2,3,4"):
    words = {"$MODE": "L", "$DATATYPE": kind, "$BYTEORD": order, "$PAR": len(names), "$TOT": count}
    for n, name in enumerate(names, 1):
        width = bits if isinstance(bits, int) else bits[n - 1]
        words |= {f"$P{n}N": name, f"$P{n}B": width, f"$P{n}E": "0,0"}
        words[f"$P{n}R"] = 2**width if kind == "I" else 1024
    return words | {"$NEXTDATA": 0}


def segment(words, delimiter="/", encoding="utf-8"):
    """A value of None leaves the keyword out."""
    cells = [str(cell) for pair in words.items() if pair[1] is not None for cell in pair]
    escaped = (cell.replace(delimiter, 2 * delimiter) for cell in cells)
    return delimiter.join(["", *escaped, ""]).encode(encoding)


def build(
    path,
    data=VALUES,
    words=None,
    version="3.1",
    header=(0, 0),
    text=(0, 0),
    tail=b"00000000",
    **style,
):
    """`words` add to the keywords of VALUES. `header` and `text` are errors in the data offsets."""
    data = bytes(data)
    first, last = DATA_AT, DATA_AT + len(data) - 1
    offsets = {"$BEGINDATA": first + text[0], "$ENDDATA": last + text[1]}
    raw = segment(({} if version == "2.0" else offsets) | keywords() | (words or {}), **style)
    places = 58, 57 + len(raw), first + header[0], last + header[1], 0, 0
    start = f"FCS{version}    ".encode() + b"".join(b"%8d" % at for at in places) + raw
    assert len(start) <= DATA_AT
    path.write_bytes(start.ljust(DATA_AT) + data + tail)
    return path


def data_segment(path):
    raw = path.read_bytes()
    return raw[int(raw[26:34]) : int(raw[34:42]) + 1]
