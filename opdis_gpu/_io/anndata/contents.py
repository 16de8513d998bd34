"""An open AnnData file or store, as elements."""

from functools import cached_property
from pathlib import Path
from typing import Any

from .. import limits
from .elements import Csc, Csr, Dense, Element, Frame, Opaque, element, held
from .stores import Style, is_group, open_root, quietly

MAPPINGS = "layers", "obsm", "obsp", "varm", "varp"


class Contents:
    """`slots` has anndata's attributes by name, but for uns. X and raw may be absent."""

    def __init__(self, path: Path) -> None:
        self.path, self._root = path.absolute(), open_root(path)
        self._files = [] if path.is_dir() else [self._root]
        try:
            with quietly():
                is_current = self._root.attrs.get("encoding-type") == "anndata"
                self.slots = self._current() if is_current else self._old()
            self.obs: Frame = self.slots["obs"]
            self.var: Frame = self.slots["var"]
            self.n_rows = self.obs.index.shape[0]
            self._check()
        except Exception as error:  # anndata raises many kinds, some of them private
            self.close()
            raise ValueError(f"It is no AnnData, or is damaged: {error!s:.200}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Contents, (self.path,)

    def close(self) -> None:
        for file in self._files:
            file.close()

    def _current(self) -> dict[str, Any]:
        root = self._root
        slots = {key: element(root[key]) for key in ("X", "raw", *MAPPINGS) if key in root}
        slots = {key: slot for key, slot in slots.items() if not isinstance(slot, Opaque)}  # nulls
        frames = {key: element(root[key]) for key in ("obs", "var")}
        return {key: {} for key in MAPPINGS} | slots | frames

    def _old(self) -> dict[str, Any]:
        """anndata knows its layouts before 0.8, and leaves only X and raw in the file."""
        import anndata

        limits.check_bytes(_bytes(self._root), limits.MAX_BINARY_BYTES)
        if self.path.is_dir():
            data = anndata.read_zarr(self.path)
        else:
            data = anndata.read_h5ad(self.path, backed="r")
            self._files.append(data.file)
        slots = {key: held(getattr(data, key)) for key in ("obs", "var", *MAPPINGS)}
        if "X" in self._root:
            slots["X"] = held(data.X)
        if "raw/X" in self._root or "raw.X" in self._root:
            slots["raw"] = {key: held(getattr(data.raw, key)) for key in ("X", "var", "varm")}
        self.uns = held(data.uns)
        return slots

    @cached_property
    def uns(self) -> dict[str, Any]:
        found = element(self._root["uns"]) if "uns" in self._root else {}
        return found if isinstance(found, dict) else {}

    def _check(self) -> None:
        n, width = self.n_rows, self.var.index.shape[0]
        limits.check_shape(n, width, limits.MAX_FEATURES)
        shapes = {"X": (n, width), "layers": (n, width), "obsm": (n,), "obsp": (n, n), "raw": (n,)}
        for slot, shape in shapes.items():
            found = self.slots.get(slot, {})
            if slot == "raw":
                found = found.get("X", {})
            for each in found.values() if isinstance(found, dict) else [found]:
                if each.shape[: len(shape)] != shape:
                    raise ValueError(f"{slot} has the shape {each.shape}, and not {shape}.")

    def at(self, slot: str, key: str) -> Element:
        found: Element = self.slots[slot] if slot == "X" else self.slots[slot][key]
        return found

    def style(self, matrix: Element) -> Style:
        array = matrix.group["data"] if isinstance(matrix, Csr | Csc) else None
        return Style.of(self._root, matrix.array if isinstance(matrix, Dense) else array)


def _bytes(node: Any) -> int:
    return sum(_bytes(node[key]) for key in node) if is_group(node) else int(node.nbytes)
