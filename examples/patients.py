"""A mixed table of visits to train, validation and test files, with no patient in two of them.

The table is made up, and everything is written into a new folder, patients-example.
The same split at a prompt:

    opdis split visits.csv --parts train=70%,validation=15%,test=15% \\
        --group-column patient --class-column outcome --seed 1 -o parts/
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import opdis_gpu as og

Path("patients-example").mkdir()
os.chdir("patients-example")

rng = np.random.default_rng(0)
patients = pd.DataFrame(
    {
        "patient": [f"P{number:03}" for number in range(400)],
        "sex": rng.choice(["female", "male"], 400),
        "site": rng.choice(["north", "south", "east"], 400, p=[0.6, 0.3, 0.1]),
        "age": rng.normal(62, 11, 400).round(),
        "outcome": rng.choice(["stable", "relapse"], 400, p=[0.85, 0.15]),
    }
)
visits = patients.loc[patients.index.repeat(rng.integers(1, 8, 400))]
visits = visits.assign(
    date=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, len(visits)), "D"),
    crp=rng.lognormal(visits["age"] / 50, 0.8).round(1),
)
visits.to_csv("visits.csv", index=False)

# Numbers, labels and dates are all matched.
result = og.split_file(
    "visits.csv",
    "parts/",
    {"train": 0.7, "validation": 0.15, "test": 0.15},
    groups="patient",
    classes="outcome",
    rng=1,
)
print(result)
