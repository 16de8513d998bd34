"""Write the made-up data of the manual into a new folder. Needs the `anndata` extra.

python examples/make_data.py demo
"""

import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

CHANNELS = ["FSC", "SSC", "CD3", "CD4", "CD8", "CD19"]
# Each population's median in each channel.
POPULATIONS = {
    "CD4 T": [520, 150, 2400, 1800, 30, 20],
    "CD8 T": [540, 170, 2100, 25, 3200, 20],
    "Monocyte": [830, 460, 45, 260, 40, 35],
    "B": [490, 140, 25, 20, 25, 1500],
    "Plasmablast": [760, 290, 30, 25, 30, 420],
}
SPREAD = [0.09, 0.2, 0.35, 0.3, 0.45, 0.4]  # of the logarithm
SHARES = {"control": [0.45, 0.25, 0.18, 0.11, 0.01], "treated": [0.48, 0.28, 0.19, 0.04, 0.01]}
DYES = {"FITC-A": "CD3", "PE-A": "CD4", "APC-A": "CD8", "PE-Cy7-A": "CD19", "BV510-A": "Dead"}
SPILLOVER = np.eye(5) + 0.12 * np.eye(5, k=1) + 0.03 * np.eye(5, k=-1)
CELL_TYPES = {
    "CD4 T": 0.38,
    "CD8 T": 0.22,
    "Monocyte": 0.2,
    "B": 0.11,
    "NK": 0.08,
    "Dendritic": 0.006,
    "Plasma": 0.003,
    "Progenitor": 0.001,
}


def blood_cells(rng, count, condition="control"):
    """Return cells of five populations, as a cytometer would see them."""
    population = rng.choice(len(POPULATIONS), count, p=SHARES[condition])
    medians = np.array([*POPULATIONS.values()])[population]
    signal = rng.lognormal(np.log(medians), SPREAD) + rng.normal(0, 12, medians.shape)
    cells = pd.DataFrame(signal.round(1), columns=CHANNELS)
    return cells.assign(population=np.array([*POPULATIONS])[population])


def well(rng, condition):
    """Return one well's uncompensated events, with doublets and dead cells among them."""
    count = rng.integers(4000, 9000)
    cells = blood_cells(rng, count, condition)
    doublet = rng.random(count) < 0.08
    dead = rng.random(count) < (0.3 if condition == "treated" else 0.1)
    cells["Dead"] = rng.lognormal(np.log(np.where(dead, 4000, 60)), 0.4)
    events = pd.DataFrame(
        {
            "Time": np.arange(count),
            "FSC-A": cells["FSC"] * np.where(doublet, 1.8, 1),
            "FSC-H": cells["FSC"] * rng.normal(1, 0.05, count),
            "SSC-A": cells["SSC"],
        }
    )
    events[[*DYES]] = cells[[*DYES.values()]].to_numpy() @ SPILLOVER
    return events.round(6).round(1)  # or ties would follow the last bit, in which processors differ


def write_fcs(path, events):
    """Write events as an instrument does: FCS 3.1, with markers and a spillover matrix."""
    data = events.to_numpy("<f4").tobytes()
    first, last = 2048, 2047 + len(data)
    keywords = {"$BEGINDATA": first, "$ENDDATA": last, "$TOT": len(events), "$PAR": events.shape[1]}
    keywords |= {"$DATATYPE": "F", "$BYTEORD": "1,2,3,4", "$MODE": "L", "$TIMESTEP": 0.01}
    for key in "$BEGINANALYSIS", "$ENDANALYSIS", "$BEGINSTEXT", "$ENDSTEXT", "$NEXTDATA":
        keywords[key] = 0
    keywords["$SPILLOVER"] = ",".join(map(str, [len(DYES), *DYES, *SPILLOVER.ravel()]))
    for n, name in enumerate(events, 1):
        keywords |= {f"$P{n}N": name, f"$P{n}B": 32, f"$P{n}E": "0,0", f"$P{n}R": 262144}
        if name in DYES:
            keywords[f"$P{n}S"] = DYES[name]
    text = "|" + "".join(f"{key}|{value}|" for key, value in keywords.items())
    offsets = "".join(f"{offset:8}" for offset in (58, 57 + len(text), first, last, 0, 0))
    path.write_bytes(f"FCS3.1    {offsets}{text}".ljust(first).encode() + data + b"0" * 8)


def single_cells(rng, count=20_000, genes=60):
    """Return counts of genes in eight types of cell, with principal components."""
    kind = rng.choice(len(CELL_TYPES), count, p=[*CELL_TYPES.values()])
    counts = rng.poisson(rng.lognormal(0, 1, (len(CELL_TYPES), genes))[kind])
    centred = np.log1p(counts) - np.log1p(counts).mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, :-11:-1]
    cells = anndata.AnnData(sparse.csr_matrix(counts, dtype=np.float32))
    cells.obs_names = [f"cell{number}" for number in range(count)]
    cells.var_names = [f"gene{number}" for number in range(genes)]
    cells.obs["cell_type"] = pd.Categorical.from_codes(kind, [*CELL_TYPES])
    cells.obsm["X_pca"] = (centred @ (axes * np.sign(axes[0]))).round(3)
    return cells


def patients(rng, count=1000):
    """Return one row for each patient. Age, CRP and BMI raise the risk of a relapse."""
    age, bmi = rng.normal(62, 11, count).round(), rng.normal(27, 4, count).round(1)
    crp = rng.lognormal(age / 50, 0.7).round(1)
    risk = (age - 62) / 11 + np.log(crp / 3.5) + (bmi - 27) / 8 + rng.logistic(-1.6, 1, count)
    return pd.DataFrame(
        {
            "patient": [f"P{number:03}" for number in range(count)],
            "sex": rng.choice(["female", "male"], count),
            "site": rng.choice(["north", "south", "east"], count, p=[0.6, 0.3, 0.1]),
            "age": age,
            "bmi": bmi,
            "crp": crp,
            "outcome": np.where(risk > 0, "relapse", "stable"),
        }
    )


def visits(rng, people):
    """Return one to seven rows for each patient."""
    rows = people.loc[people.index.repeat(rng.integers(1, 8, len(people)))]
    return rows.assign(
        crp=(rows["crp"] * rng.lognormal(0, 0.2, len(rows))).round(1),
        date=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, len(rows)), "D"),
    )


def mice(rng):
    """Return 40 mice, with what was measured before a study."""
    weight = rng.normal(np.repeat([22, 27], 20), 2.5).round(1)
    return pd.DataFrame(
        {
            "mouse": [f"M{number:02}" for number in range(1, 41)],
            "sex": np.repeat(["female", "male"], 20),
            "weight": weight,
            "glucose": rng.normal(4 + weight / 6, 1).round(1),
        }
    )


def main(folder):
    (folder / "plate").mkdir(parents=True)
    rng = np.random.default_rng(0)
    tables = {"cells": blood_cells(rng, 5000), "patients": patients(rng), "mice": mice(rng)}
    tables["visits"] = visits(rng, tables["patients"])
    for name, outcome in ("cases", "relapse"), ("controls", "stable"):
        tables[name] = tables["patients"].query(f"outcome == '{outcome}'").drop(columns="outcome")
    wells = [f"{row}{column}" for row in "AB" for column in (1, 2, 3)]
    tables["sheet"] = pd.DataFrame({"well": wells, "condition": np.repeat([*SHARES], 3)})
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
    for name, condition in tables["sheet"].to_numpy():
        write_fcs(folder / "plate" / f"{name}.fcs", well(rng, condition))
    single_cells(rng).write_h5ad(folder / "blood.h5ad")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "demo"))
