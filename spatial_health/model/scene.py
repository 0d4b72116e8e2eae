"""What the report's maps show, and the rows that it lists.

It has only ids, coordinates and column names, so the ledger may keep it.
"""

import base64
import zlib
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from spatial_health.model.base import Frozen
from spatial_health.model.offences import Offence
from spatial_health.model.report import Report, RowChanges

Box = tuple[float, float, float, float]
Change = Literal["gone", "new", "moved", "edited"]
CHANGES: tuple[Change, ...] = get_args(Change)


class Drawing(Frozen):
    """Shapes of one style. Each list is x, y, x, y… in units of `step`, each from the one before."""

    style: str
    step: float
    dots: Sequence[int] = ()
    lines: Sequence[list[int]] = ()
    areas: Sequence[list[list[int]]] = ()
    """The rings of each polygon."""
    rows: Sequence[int] = ()
    """For each area, then each line and each dot, its place in `Scene.changed`."""
    tolerance: float = 0
    """About how far the outlines may lie from the true ones."""
    unfilled: bool = False


class Pin(Frozen):
    """An offender on a map."""

    number: int
    """Its place in `Scene.offenders`."""
    x: float
    y: float
    reach: float
    """How far around it to show, to see all of it."""


class Map(Frozen):
    caption: str
    on_earth: bool
    """Whether x and y are longitude and latitude. If not, they are the data's own numbers."""
    drawings: list[Drawing]
    views: dict[str, Box]
    """By name. The map opens on the first."""
    pins: Sequence[Pin] = ()
    labels: Mapping[str, Box] = {}
    """Layers to be named where they are too small to see."""


class ChangedRow(Frozen):
    change: Change
    id: str | None
    file: str | None = None
    lon_lat: tuple[float, float] | None = None
    metres: float = 0
    """How far it has moved."""
    columns: tuple[str, ...] = ()
    """Those whose values differ."""


class Scene(Frozen):
    maps: Sequence[Map] = ()
    """The first has the pins."""
    close_ups: Sequence[Map] = ()
    offenders: Sequence[Offence] = ()
    changed: Sequence[ChangedRow] = ()
    changes: RowChanges | None = None
    """Of the comparison that `changed` is from."""
    notes: Sequence[str] = ()
    """What is only a sample."""
    layers: Mapping[str, "Scene"] = {}
    """Of a delivery, which has nothing else."""

    def fitting(self, report: Report) -> "Scene":
        """Runs of the same data share a scene, but may have been compared with other editions."""
        if self.layers:
            names = [name for name in self.layers if name in report.layers]
            return Scene(layers={n: self.layers[n].fitting(report.layers[n]) for n in names})
        if self.changes in (None, report.changes):
            return self
        maps = [
            each.model_copy(update={"drawings": [own for own in each.drawings if not own.rows]})
            for each in self.maps
        ]
        return self.model_copy(update={"maps": maps, "changed": (), "changes": None})

    def packed(self) -> str:
        return base64.b64encode(
            zlib.compress(self.model_dump_json(exclude_defaults=True).encode())
        ).decode()

    @classmethod
    def unpacked(cls, text: str) -> "Scene":
        return cls.model_validate_json(zlib.decompress(base64.b64decode(text)))
