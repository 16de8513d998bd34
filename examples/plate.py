"""A plate of FCS files to one h5ad file, with clusters carried back to all events.

Clustering a few thousand events is quick, and every other event takes its neighbours' cluster.
The plate is made up, and everything is written into a new folder, plate-example.
"""

import os
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.neighbors import KNeighborsClassifier

import opdis_gpu as og

MARKERS = ["CD3", "CD4", "CD8", "CD19"]
MEDIANS = np.array([[2400, 1800, 30, 20], [2100, 25, 3200, 20], [25, 20, 25, 1500]])
SHARES = {"control": [0.5, 0.3, 0.2], "treated": [0.55, 0.4, 0.05]}  # of CD4 T, CD8 T and B cells

Path("plate-example").mkdir()
os.chdir("plate-example")

# Six wells, and a sheet that says what each one is.
rng = np.random.default_rng(0)
wells = [f"{row}{column}" for row in "AB" for column in (1, 2, 3)]
sheet = pd.DataFrame({"well": wells, "condition": np.repeat([*SHARES], 3)})
sheet.to_csv("sheet.csv", index=False)
Path("plate").mkdir()
for well, condition in sheet.to_numpy():
    kinds = rng.choice(3, rng.integers(2000, 4000), p=SHARES[condition])
    events = pd.DataFrame(rng.lognormal(np.log(MEDIANS[kinds]), 0.35), columns=MARKERS)
    events.to_csv("events.csv", index=False)
    og.downsample_file("events.csv", f"plate/{well}.fcs", len(events))

# 1,000 events of each condition, and all the others, compensated and on an arcsinh scale.
og.downsample_file(
    "plate",
    "sample.h5ad",
    samples="sheet.csv",
    classes="condition",
    per_class=1000,
    transform=True,
    removed="rest.h5ad",
    rng=1,
)

sample, rest = anndata.read_h5ad("sample.h5ad"), anndata.read_h5ad("rest.h5ad")
sample.obs["cluster"] = KMeans(3, n_init=5, random_state=0).fit_predict(sample.X)
neighbours = KNeighborsClassifier(15).fit(sample.X, sample.obs["cluster"])
rest.obs["cluster"] = neighbours.predict(rest.X)

everything = pd.concat([sample.obs, rest.obs], ignore_index=True)
shares = pd.crosstab(
    [everything["condition"], everything["file"]], everything["cluster"], normalize="index"
)
shares.to_csv("shares.csv")
print(shares.round(2))
