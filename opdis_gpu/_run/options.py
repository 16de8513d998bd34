"""Every option of a sample or a split, declared and checked once. `downsample` documents them."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import timedelta
from typing import Any, Self, TypeAlias

from .._core.messages import listed, option
from .._core.statistics import Statistic
from . import arguments as check

PerClass: TypeAlias = int | Mapping[Any, int] | None


@dataclass(frozen=True, eq=False)
class Options:
    """The caller's options, and what follows from them alone."""

    size: Any = None
    classes: Any = None
    columns: Any = None
    exclude: Any = None
    per_class: PerClass = None
    within_classes: bool = False
    min_per_class: int | None = None
    keep: Any = None
    reference: Any = None  # as a `Table`
    sample_weight: Any = None
    groups: Any = None
    favor_rare: bool = False
    statistic: str = "ad"
    standardize: bool = True
    pca_importance: bool = False
    refine: str | None = "auto"
    presample: bool = True
    n_trials: int | float | None = None
    first_trial: int | None = None
    time_limit: float | str | timedelta | None = None
    checkpoint: str | os.PathLike[str] | None = None
    rng: check.Rng = None
    exhaustive: bool = False
    device: str | Sequence[str] = "auto"
    client: Any = None
    n_jobs: int | None = None
    progress: bool | None = None

    # What those come to.
    started: float = field(init=False)  # on the clock of `time.perf_counter`
    trials: range = field(init=False)
    measure: Statistic = field(init=False)
    seconds: float = field(init=False)
    threads: int = field(init=False)
    seed: int = field(init=False)

    def __post_init__(self) -> None:
        if self.refine not in ("auto", "joint", "marginal", None):
            raise ValueError(
                f"Unknown {option('refine', self.refine)}. Choose auto, joint or marginal."
            )
        if self.exhaustive and self.checkpoint is not None:
            raise ValueError(
                "A checkpoint cannot hold every trial's score. "
                f"Leave out {option('exhaustive', True)}."
            )
        for name in self.devices:
            if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
                raise ValueError(
                    f"Unknown device {name!r}. Choose auto, cpu, cuda, or one GPU: cuda:1."
                )
        self._check_combination()
        vars(self).update(
            started=time.perf_counter(),
            trials=check.trial_range(self.first_trial, self.n_trials),
            measure=check.statistic_named(self.statistic),
            seconds=check.seconds(self.time_limit),
            threads=check.thread_count(self.n_jobs),
            seed=check.seed_from(self.rng),
        )

    def _check_combination(self) -> None:
        if self.reference is not None and self.sample_weight is not None:
            raise ValueError(
                f"{option('reference')} and {option('sample_weight')} each say what the sample "
                "stands for. Leave one of them out."
            )
        if self.aim and self.method != "halving":
            other = listed([*map(option, self.trial_options)]) or option("refine", None)
            raise ValueError(
                f"{self.aim} needs single rows swapped toward another distribution than the "
                f"table's, which {self._whole_table_option if self.needs_all_rows else other} "
                "rules out. Leave one of them out."
            )
        if not self.needs_all_rows:
            return
        name = self._whole_table_option
        if self.groups is not None and self.favor_rare:
            raise ValueError(
                f"{name} picks single rows, which {option('groups')} forbids. "
                "Leave one of them out."
            )
        if self.groups is not None and self.min_per_class:
            raise ValueError(
                f"Whole groups cannot promise {option('min_per_class')}. To aim at a count for "
                f"each class, use {option('per_class')}."
            )
        for other in "within_classes", "pca_importance":
            if getattr(self, other):
                raise ValueError(f"{name} cannot be combined with {option(other, True)}.")

    def unused(self, uses_device: bool) -> list[str]:
        """Write notes on the options that only the search takes, if another method runs."""
        if self.method == "search":
            return []
        cause = "In halving" if self.refine == "auto" else f"With {option('refine')}"
        if self.needs_all_rows or self.aim:
            cause = f"With {self.aim or self._whole_table_option}"
        idle = listed([*map(option, self.trial_options)])
        effects = [f"{idle} had no effect"] if idle else []
        if not uses_device and self.device not in ("auto", "cpu"):
            effects.append(f"{option('device')} had no effect, as this runs on the CPU")
        if self.statistic != "ad":
            effects.append(f"{option('statistic')} only scored the sample")
        if not effects:
            return []
        note = f"{cause} no trials are drawn, so {', and '.join(effects)}."
        if self.method == "halving" and self.refine == "auto" and not self.aim:
            note += f" For the search, add {option('n_trials', check.DEFAULT_TRIALS)}."
        return [note]

    @property
    def devices(self) -> list[str]:
        """The devices that the caller asked for."""
        several = isinstance(self.device, list | tuple)
        return [*map(str, self.device)] if several else [str(self.device)]

    @property
    def trial_options(self) -> list[str]:
        """The options on trials that the caller named."""
        names = "n_trials", "time_limit", "first_trial", "checkpoint"
        given = [name for name in names if getattr(self, name) is not None]
        return [*given, "exhaustive"] if self.exhaustive else given

    @property
    def method(self) -> str:
        """What chooses a sample's rows: "groups", "rare", "search" or "halving".

        Halving gives way to "matching" if there is a reference, a weight or a kept row.
        """
        if self.groups is not None:
            return "groups"
        if self.favor_rare:
            return "rare"
        searches = self.refine is None or (self.refine == "auto" and self.trial_options)
        return "search" if searches else "halving"

    @property
    def mode(self) -> str | None:
        """What `refine` comes to: "joint", "marginal", or None for rows that are not matched."""
        if self.method == "search":
            return None
        return "joint" if self.refine == "auto" else self.refine

    @property
    def needs_all_rows(self) -> bool:
        """Whether the method works on the whole table at once: no presample, no class alone."""
        return self.groups is not None or self.favor_rare

    @property
    def _whole_table_option(self) -> str:
        return option("favor_rare", True) if self.favor_rare else option("groups")

    @property
    def aim(self) -> str:
        """The option that makes the sample stand for something other than the table, if any."""
        if self.reference is not None:
            return option("reference")
        return "" if self.sample_weight is None else option("sample_weight")

    @property
    def class_by_class(self) -> bool:
        """Whether each class is matched to its own distribution."""
        asked = self.within_classes or self.per_class is not None
        return asked and not self.needs_all_rows

    @property
    def weighted(self) -> bool:
        """Whether an option may give the rows unequal weights, by more than rounding does."""
        given = self.per_class is not None or self.keep is not None
        return given or self.favor_rare or bool(self.min_per_class)

    @classmethod
    def names(cls) -> list[str]:
        return [each.name for each in fields(cls) if each.init]

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """Make options from those of a function's arguments that are options."""
        return cls(**{name: arguments[name] for name in cls.names() if name in arguments})
