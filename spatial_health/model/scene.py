"""What the report's maps show. It has only ids and coordinates, so the ledger may keep it."""

import base64
import zlib
from collections.abc import Mapping, Sequence

from spatial_health.model.base import Frozen
from spatial_health.model.rows import Offender

Box = tuple[float, float, float, float]


class Drawing(Frozen):
    """Shapes of one style. Each list is x, y, x, y… in units of `step`, each from the one before."""

    style: str
    step: float
    dots: Sequence[int] = ()
    lines: Sequence[list[int]] = ()
    areas: Sequence[list[list[int]]] = ()
    """The rings of each polygon."""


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


class Listed(Frozen):
    check: str
    offender: Offender
    lon_lat: tuple[float, float] | None = None


class Scene(Frozen):
    maps: Sequence[Map] = ()
    """The first has the pins."""
    close_ups: Sequence[Map] = ()
    offenders: Sequence[Listed] = ()
    notes: Sequence[str] = ()
    """What is only a sample."""
    layers: Mapping[str, "Scene"] = {}
    """Of a delivery, which has nothing else."""

    def packed(self) -> str:
        return base64.b64encode(
            zlib.compress(self.model_dump_json(exclude_defaults=True).encode())
        ).decode()

    @classmethod
    def unpacked(cls, text: str) -> "Scene":
        return cls.model_validate_json(zlib.decompress(base64.b64decode(text)))
