"""How the ledger recognises a run's data, and orders the run among the dataset's batches."""

import hashlib
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import PurePath
from typing import Any

from spatial_health.common.dates import date_in, is_ambiguous, month_comes_first, without_dates
from spatial_health.config.options import Options
from spatial_health.config.scopes import Scope
from spatial_health.ledger.transaction import Transaction
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report


@dataclass(frozen=True)
class Portable:
    """Format-independent hashes, to recognise data after conversion or inside a delivery."""

    format: str = ""
    """The file format. For a delivery, also the names of its layers, which its checksums cover."""
    is_delivery: bool = False
    fingerprints: Sequence[Callable[[], str]] = ()
    """One per layer, computed lazily."""

    @classmethod
    def of(cls, profile: Profile, fingerprints: Sequence[Callable[[], str]]) -> "Portable":
        layers = sorted(name.casefold() for name in profile.rows_by_layer)
        return cls(" ".join([profile.format or "", *layers]), bool(layers), fingerprints)

    @classmethod
    def of_json(cls, text: str) -> "Portable":
        own, is_delivery, hashes = json.loads(text)
        return cls(own, is_delivery, [partial(str, each) for each in hashes])

    def as_json(self) -> str:
        return json.dumps([self.format, self.is_delivery, sorted(self.hashes)])

    @property
    def hashes(self) -> set[str]:
        return {fingerprint() for fingerprint in self.fingerprints}

    def is_twin_of(self, other: "Portable") -> bool:
        """Never true within one format: there the exact checksums decide, to see small fixes."""
        if self.is_delivery != other.is_delivery:
            return bool(self.hashes & other.hashes)
        return self.format != other.format and bool(self.hashes) and self.hashes == other.hashes


@dataclass(frozen=True, kw_only=True)
class RunKey:
    """The defaults stand for a batch that is not read yet: a new one, later than all others."""

    dataset: str = ""
    batch_id: str = ""
    item: str = ""
    fingerprint: str = ""
    """Hash of the geometries. A hold by a geometry check stays if only the attributes change."""
    content: str = ""
    """Hash of the geometries and attributes. A release or rejection covers only this hash."""
    former_content: str = ""
    """What older runs of this data have as their `content`."""
    last_older_run: int = 0
    """The id of the last such run. In a later run, `former_content` is the hash of other data."""
    read_with: str = ""
    """The read options, as JSON, that can change the two hashes above for the same data."""
    coordinates: str = ""
    """Row count and geometry hash, without the CRS. No read option changes it."""
    features: int = 0
    portable: Portable = field(default_factory=Portable)
    batch_number: int = sys.maxsize
    batch_date: str = "9"
    is_backfill: bool = False
    previous: Any = None
    """The last run of the same item of the same batch, if there is one."""

    @classmethod
    def of(
        cls, sql: Transaction, dataset: str, item: str, options: Options, profile: Profile
    ) -> "RunKey":
        key = cls(
            dataset=dataset,
            batch_id=options.batch or item,
            item=item,
            fingerprint=fingerprint(profile),
            **content_of(sql, dataset, profile),
            read_with=_read_with(options),
            coordinates=coordinates_of(profile),
            features=profile.features,
            portable=Portable.of(profile, profile[CHECKSUM].portable),
        )
        numbers, previous = (sql.one(name, **vars(key)) for name in ("run_numbers", "run_latest"))
        number = numbers.next_batch
        date = date_of(sql, key) or numbers.last_date
        # Without a batch id, new data at the same path is a new batch.
        in_batch = options.batch and sql.one("run_of_batch", **vars(key))
        if known := previous if key.has_data_of(previous) else in_batch:
            number, date = known.batch_number, known.batch_date
        key = replace(key, batch_number=number, batch_date=date, previous=previous)
        return replace(key, is_backfill=date < numbers.last_date)

    def has_data_of(self, run: Any) -> bool:
        """Whether `run` judged this very data. Migrated runs may have no content hash."""
        return bool(run) and run.fingerprint == self.fingerprint and self.has_values_of(run)

    def has_values_of(self, run: Any) -> bool:
        is_older = run.content == self.former_content and run.id <= self.last_older_run
        return is_older or run.content in (self.content, None)

    def has_item_of(self, run: Any) -> bool:
        """Whether `run` judged this item of this batch, with whatever data."""
        return (run.batch_number, run.item) == (self.batch_number, self.item)


def content_of(sql: Transaction, dataset: str, profile: Profile) -> dict[str, Any]:
    """The fields of a `RunKey` that match a run's `content`. An older run's report has no checksum."""
    content, former = str(profile[CHECKSUM].content), str(profile[CHECKSUM].former)
    runs = sql("run_of_content", dataset=dataset, content=former) if former != content else ()
    older = (r.id for r in runs if CHECKSUM not in Report.model_validate_json(r.report).profile)
    return {"content": content, "former_content": former, "last_older_run": next(older, 0)}


def coordinates_of(profile: Profile) -> str:
    return f"{profile.features} {profile[CHECKSUM].geometry}"


def public_fingerprint(coordinates: str, content: str) -> str:
    """The fingerprint shown in reports. It can be computed from the checksums alone."""
    return hashlib.sha256(f"{coordinates} {content}".encode()).hexdigest()[:32]


def _read_with(options: Options) -> str:
    names = {*Options.named(Scope.READING)}
    found = options.model_dump(include=names, exclude_defaults=True)
    for name, own in sorted(options.layer_options.items()):
        given = own.model_dump(include=names, exclude_defaults=True)
        found |= {f"layers.{name}.{option}": value for option, value in given.items()}
    return json.dumps(found, separators=(",", ":"), ensure_ascii=False)


def fingerprint(profile: Profile) -> str:
    systems = [(group.crs.definition, group.features) for group in profile.groups]
    facts = (
        profile[CHECKSUM].geometry,
        profile.features,
        dict(profile.faults),
        systems,
        profile.damage,
    )
    placed = sorted(tile.bounds for tile in profile.tiles if tile.bounds)
    return hashlib.sha256(repr((*facts, *placed)).encode()).hexdigest()[:32]


def date_of(sql: Transaction, key: RunKey) -> str | None:
    """The batch id's date. None for 03-04-2026 until another id shows the day and month order."""
    if not is_ambiguous(key.batch_id):
        return date_in(key.batch_id)
    ids = (row.batch_id for row in sql("run_verdicts", dataset=key.dataset))
    month_first = month_comes_first(ids)
    return None if month_first is None else date_in(key.batch_id, month_first=month_first)


@lru_cache(maxsize=1 << 14)
def part_of(item: str, batch_id: str) -> PurePath:
    """An item's path without its batch id and dates, so that it is stable across batches."""
    before, found, after = item.rpartition(batch_id or "\0")
    whole_word = found and item != batch_id and not (before[-1:].isalnum() or after[:1].isalnum())
    return PurePath(without_dates(before + after if whole_word else item))
