"""The data behind a report's maps and row lists.

It holds only ids, coordinates and column names, so it is safe to store in the ledger.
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
    """Shapes of one style. Coordinates are delta-encoded as x, y, x, y… in units of `step`."""

    style: str
    step: float
    dots: Sequence[int] = ()
    lines: Sequence[list[int]] = ()
    areas: Sequence[list[list[int]]] = ()
    """The rings of each polygon."""
    rows: Sequence[int] = ()
    """The index in `Scene.changed` of each area, then each line, then each dot."""
    tolerance: float = 0
    """The simplification tolerance of the outlines."""
    unfilled: bool = False


class Pin(Frozen):
    """An offender on a map."""

    number: int
    """Its index in `Scene.offenders`."""
    x: float
    y: float
    reach: float
    """The view radius that shows the whole offender."""


class Map(Frozen):
    caption: str
    on_earth: bool
    """Whether x and y are longitude and latitude, rather than raw coordinates."""
    drawings: list[Drawing]
    views: dict[str, Box]
    """Bounding boxes by name. The map opens on the first."""
    pins: Sequence[Pin] = ()
    labels: Mapping[str, Box] = {}
    """Bounding boxes of the layers that get a label when they are too small to see."""


class ChangedRow(Frozen):
    change: Change
    id: str | None
    file: str | None = None
    lon_lat: tuple[float, float] | None = None
    metres: float = 0
    """How far it has moved."""
    columns: tuple[str, ...] = ()
    """The columns that changed."""


class Scene(Frozen):
    maps: Sequence[Map] = ()
    """Only the first has pins."""
    close_ups: Sequence[Map] = ()
    offenders: Sequence[Offence] = ()
    changed: Sequence[ChangedRow] = ()
    changes: RowChanges | None = None
    """The counts of the comparison that produced `changed`."""
    notes: Sequence[str] = ()
    """Notes on what was sampled or truncated."""
    layers: Mapping[str, "Scene"] = {}
    """For a delivery, the scene of each layer. The other fields are then empty."""

    def fitting(self, report: Report) -> "Scene":
        """Drop changes that do not match `report`: runs share a scene, but not always a baseline."""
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
