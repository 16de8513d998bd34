"""Write cells.csv: 5,000 made-up blood cells of five populations, as a cytometer would see them."""

from pathlib import Path

import numpy as np
import pandas as pd

CHANNELS = ["FSC", "SSC", "CD3", "CD4", "CD8", "CD19"]
# Each population's share, and its median in each channel.
POPULATIONS = {
    "CD4 T": (0.45, [520, 150, 2400, 1800, 30, 20]),
    "CD8 T": (0.25, [540, 170, 2100, 25, 3200, 20]),
    "Monocyte": (0.18, [830, 460, 45, 260, 40, 35]),
    "B": (0.11, [490, 140, 25, 20, 25, 1500]),
    "Plasmablast": (0.01, [760, 290, 30, 25, 30, 420]),
}
SPREAD = [0.09, 0.2, 0.35, 0.3, 0.45, 0.4]  # of the logarithm

rng = np.random.default_rng(0)
shares, medians = map(np.array, zip(*POPULATIONS.values(), strict=True))
population = rng.choice(len(shares), 5000, p=shares)
signal = rng.lognormal(np.log(medians[population]), SPREAD) + rng.normal(0, 12, (5000, 6))
cells = pd.DataFrame(signal.round(1), columns=CHANNELS)
cells["population"] = np.array([*POPULATIONS])[population]
cells.to_csv(Path(__file__).with_name("cells.csv"), index=False, lineterminator="\n")
