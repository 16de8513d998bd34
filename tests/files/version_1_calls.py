"""The inputs and calls behind version_1.json, which holds what version 0.1.0 made of them.

For each call it has the checkpoints after 5 trials, and the rows after 40. Of a run into a folder,
only the first file's checkpoint is kept, as if it had been interrupted there.
"""

from pathlib import Path

import numpy as np

from tests.io.fcs_files import build, keywords

CALLS = {
    "crossed": ("text/a.csv", "out.csv", {"size": 30, "classes": ["type", "day"]}),
    "text columns": ("text/a.csv", "out.csv", {"size": 30}),
    "pooled": ("text", "out.csv", {"size": 31, "classes": "type"}),
    "pooled, per file": ("text", "out.csv", {"per_file": 11, "classes": "type"}),
    "pooled, per class": (
        "text",
        "out.csv",
        {"per_class": {"T": 5, "B ": 2, "NK": 1}, "classes": "type"},
    ),
    "folder": ("text", "out", {"size": 31, "classes": "type"}),
    "folder, per file": ("text", "out", {"per_file": 17, "classes": ["type", "day"]}),
    "spillover": ("fcs/a.fcs", "out.fcs", {"size": 20}),
    "spillover, pooled": ("fcs", "out.fcs", {"size": 20}),
    "spillover, pooled and exported": ("fcs", "out.csv", {"size": 20}),
}


def write_inputs():
    for folder in ("text", "fcs"):
        Path(folder).mkdir()
    for name, count in zip("abc", (120, 90, 70), strict=True):
        rows = np.arange(count)
        x, y, z = ((rows + count) ** 2 * step % 1009 for step in (37, 101, 211))
        types = np.array(["T", "T", "T ", "T", "B", "B", "NK"])[x % 7]
        sites = np.array(["north", "south", "east"])[y % 3]
        lines = map("{},{},{},{},{},d{},{}".format, rows + 1, rows / 2, x, y, types, z % 2, sites)
        Path("text", f"{name}.csv").write_text("\n".join(["row,Time,x,y,type,day,site", *lines]))
        words = keywords(("FSC-A", "CD4", "CD8", "Time", "Event #"), count)
        words |= {"$SPILLOVER": "2,CD4,CD8,1,0.4,0.2,1", "$P2G": 2.5}
        events = np.column_stack([x, y, z, rows, rows]).astype("<f4")
        build(Path("fcs", f"{name}.fcs"), events, words)
