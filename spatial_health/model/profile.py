"""The profile of a batch: the state of each measure, by name. Checks are computed from it.

Merging the profiles of two halves gives the profile of the whole, so threads, files and Spark
partitions can be read independently.
"""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any, Literal, Protocol, TypeVar

from pydantic import field_validator

from spatial_health.model.base import Frozen, State, add_counts
from spatial_health.model.places import Crs, CrsGroup, Places
from spatial_health.model.rows import Offender, first_offenders
from spatial_health.model.tiles import Tile, Tiles

Load = Literal["snapshot", "incremental"]
StatedLoad = Literal[Load, "changes"]
"""A load of `changes` is applied to the earlier rows, and the result is judged as a snapshot."""
_State = TypeVar("_State", bound=State, covariant=True)


class Counts(State):
    features: int = 0
    types: Mapping[str, int] = {}

    def merge(self, other: "Counts") -> "Counts":
        features = self.features + other.features
        return Counts(features=features, types=add_counts(self.types, other.types))


class Faults(State):
    by_reason: Mapping[str, int] = {}
    """The number of bad rows by reason. Each row counts once."""
    offenders: tuple[Offender, ...] = ()

    def merge(self, other: "Faults") -> "Faults":
        return Faults(
            by_reason=add_counts(self.by_reason, other.by_reason),
            offenders=first_offenders(self.offenders + other.offenders),
        )


class Remarks(State):
    """Problems and notes from reading a source."""

    damage: tuple[str, ...] = ()
    """Signs that a file is truncated or corrupt, so that rows may be missing."""
    notes: tuple[str, ...] = ()
    """Notes for the user, such as which files were skipped."""

    def merge(self, other: "Remarks") -> "Remarks":
        return Remarks(
            damage=tuple(sorted({*self.damage, *other.damage})),
            notes=tuple(sorted({*self.notes, *other.notes})),
        )


class Stored(State):
    format: str | None = None
    """Such as `.gpkg` or `postgis`."""
    has_geometry: bool = True
    """False for a plain table."""
    layer: str | None = None
    """The layer name, if the format has layers."""

    def merge(self, other: "Stored") -> "Stored":
        return other if other.format else self


class Delivered(State):
    rows: Mapping[str, int] = {}
    """A delivery's row counts by layer."""

    def merge(self, other: "Delivered") -> "Delivered":
        return Delivered(rows={**self.rows, **other.rows})


# The states that reports display. They are small enough to store with each report.
BASIC_STATES: dict[str, type[State]] = {
    "counts": Counts,
    "faults": Faults,
    "places": Places,
    "tiles": Tiles,
    "remarks": Remarks,
    "stored": Stored,
    "delivered": Delivered,
}


class NotMeasured(LookupError):
    """The profile lacks this state: it predates the measure, or the measure does not apply to its data."""


class StateKey(Protocol[_State]):
    @property
    def name(self) -> str: ...
    @property
    def state(self) -> type[_State]: ...


class Profile(Frozen):
    """The results of one scan of a batch. `Profile()` is the empty profile."""

    states: Mapping[str, Any] = {}
    """A state loaded from JSON stays a plain dict until it is accessed through its measure."""

    @field_validator("states")
    @classmethod
    def _with_basic_types(cls, states: Mapping[str, Any]) -> Mapping[str, Any]:
        return {
            name: BASIC_STATES[name].model_validate(state) if name in BASIC_STATES else state
            for name, state in states.items()
        }

    @classmethod
    def remarking(cls, *, damage: Iterable[str] = (), notes: Iterable[str] = ()) -> "Profile":
        remarks = Remarks(damage=tuple(damage), notes=tuple(notes))
        return cls(states={"remarks": remarks} if remarks.damage or remarks.notes else {})

    def __getitem__(self, measure: StateKey[_State]) -> _State:
        if measure.name not in self.states:
            raise NotMeasured(measure.name)
        return measure.state.model_validate(self.states[measure.name])

    def __contains__(self, measure: StateKey[State]) -> bool:
        return measure.name in self.states

    def merge(self, other: "Profile") -> "Profile":
        states = dict(self.states)
        for name, state in other.states.items():
            states[name] = states[name].merge(state) if name in states else state
        return Profile(states=states)

    def stored_as(self, stored: Stored) -> "Profile":
        return self.merge(Profile(states={"stored": stored}))

    def only(self, *names: str) -> "Profile":
        return Profile(states={name: self.states[name] for name in names if name in self.states})

    def _basic(self, name: str, kind: type[_State]) -> _State:
        return self.states.get(name) or kind()

    @property
    def features(self) -> int:
        return self._basic("counts", Counts).features

    @property
    def types(self) -> Mapping[str, int]:
        return self._basic("counts", Counts).types

    @property
    def faults(self) -> Mapping[str, int]:
        return self._basic("faults", Faults).by_reason

    @property
    def offenders(self) -> tuple[Offender, ...]:
        return self._basic("faults", Faults).offenders

    @property
    def groups(self) -> tuple[CrsGroup, ...]:
        """Rows by CRS. For rasters and point clouds, the groups count files."""
        return self._basic("places", Places).groups

    @property
    def tiles(self) -> tuple[Tile, ...]:
        return self._basic("tiles", Tiles).tiles

    @property
    def damage(self) -> tuple[str, ...]:
        return self._basic("remarks", Remarks).damage

    @property
    def notes(self) -> tuple[str, ...]:
        return self._basic("remarks", Remarks).notes

    @property
    def stored(self) -> Stored:
        return self._basic("stored", Stored)

    @property
    def format(self) -> str | None:
        return self.stored.format

    @property
    def rows_by_layer(self) -> Mapping[str, int]:
        return self._basic("delivered", Delivered).rows

    @property
    def has_geometry(self) -> bool:
        return self.stored.has_geometry

    @property
    def rows(self) -> int:
        """The number of features, or of tiles for rasters and point clouds."""
        return len(self.tiles) or self.features

    @property
    def bad_rows(self) -> int:
        return sum(self.faults.values())

    @property
    def frame(self) -> Crs | None:
        """The most common known CRS. Other data is reprojected to it for comparison."""
        return next((g.crs for g in self.groups if g.crs.definition and g.extent), None)


def merge_profiles(profiles: Iterable[Profile]) -> Profile:
    return reduce(Profile.merge, profiles, Profile())
