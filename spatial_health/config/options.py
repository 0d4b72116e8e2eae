"""Every option, defined once for the command line, the TOML file, the Python API and Airflow."""

import codecs
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Literal, Self
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from spatial_health import checks
from spatial_health.checks.layers import LAYERS
from spatial_health.common.names import find_column
from spatial_health.config.problems import problem_of
from spatial_health.model.errors import ConfigError, suggest
from spatial_health.model.expectations import Expect, Rule
from spatial_health.model.profile import Load, StatedLoad

DEFAULT_TABLE = "raw_ingestion_layer"
DEFAULT_BATCH_COLUMN = "ingestion_batch_id"
BATCH_OPTIONS = ("path", "table", "schema")
REFERENCE_OPTIONS = ("reference", "reference_table", "reference_schema")
FILE_OPTIONS = (
    "layer",
    "geometry_column",
    "x_column",
    "y_column",
    "encoding",
    "srid",
    "assume_srid",
)
"""Those that say how a batch's files are read."""
LAYER_OPTIONS = (
    *("path", *FILE_OPTIONS, "whole_table", "batch_column", "id_column", "index_tables", "load"),
    *("reference", "reference_layer", "reference_encoding", "reference_table", "reference_where"),
    *("reference_geometry_column", "expect", "rules", "ignore_columns", "thresholds", "on_breach"),
    "private_columns",
)
"""Those that a layer of a delivery may have. The others are of the whole."""

Paths = str | Path | Sequence[str | Path]
_DAY = 86_400
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": _DAY, "w": 7 * _DAY}
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(?:([smhdw])(?:ec|econd|in|inute|our|ay|eek)?s?(?<!ms))?")
# The option takes the place of a method that pydantic has deprecated.
warnings.filterwarnings("ignore", 'Field name "schema" in "Options"', UserWarning)


class Options(BaseModel):
    """What to check, what to compare it with, and how strictly."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True
    )

    path: Paths | None = Field(default=None, description="Files, folders or globs: one batch.")
    layer: str | None = Field(
        default=None, description="Check only this layer, and not all as one delivery."
    )
    layers: Mapping[str, Any] = Field(
        default={}, description="By name, the options of a delivery's layers."
    )
    x_column: str | None = Field(default=None, description="A CSV's x or longitude column.")
    y_column: str | None = Field(default=None, description="A CSV's y or latitude column.")
    encoding: str | None = Field(
        default=None, description="Of text that is not UTF-8, such as windows-1252."
    )

    dsn: str | None = Field(
        default=None,
        repr=False,
        description="The database. Without it, libpq's environment applies.",
    )
    table: str | None = Field(
        default=None, description=f"The table or view. With a batch id, {DEFAULT_TABLE} unless set."
    )
    schema: str | None = Field(  # type: ignore[assignment]
        default=None, description="Check every table of this schema, as one delivery."
    )
    batch_id: str | int | date | UUID | None = Field(
        default=None, description="The batch. Without it, the whole table is checked."
    )
    whole_table: bool = Field(
        default=False, description="Check the whole table; the batch id is then only a label."
    )
    batch_column: str = Field(default=DEFAULT_BATCH_COLUMN, description="The batch id's column.")
    geometry_column: str | None = Field(default=None, description="Needed where there are several.")
    id_column: str | None = Field(
        default=None, description="What identifies a row: in the report, and between editions."
    )
    index_tables: Sequence[str] = Field(
        default=(), description="A table whose spatial index must be healthy."
    )
    statement_timeout: float = Field(default=1800, gt=0, le=_DAY, description="Seconds for a scan.")
    lock_timeout: float = Field(
        default=10, gt=0, le=_DAY, description="Seconds to wait for a lock."
    )

    reference: Paths | None = Field(default=None, description="Files to compare the batch with.")
    reference_layer: str | None = Field(default=None, description="The reference's layer.")
    reference_encoding: str | None = Field(
        default=None, description="The reference's encoding, if it is not the batch's."
    )
    reference_table: str | None = Field(
        default=None, description="A table to compare the batch with."
    )
    reference_schema: str | None = Field(
        default=None, description="A schema to compare a delivery's layers with."
    )
    reference_where: str | None = Field(
        default=None, description="SQL that picks the reference's rows."
    )
    reference_geometry_column: str | None = Field(
        default=None, description="The reference's geometry column."
    )
    load: StatedLoad | None = Field(
        default=None,
        description="snapshot: a full new edition. incremental: a part. changes: rows that replace, add "
        "or delete by id_column. Unless set, the ledger's history decides between the first two.",
    )
    deleted: Mapping[str, Any] = Field(
        default={}, description="In a load of changes, the column and the value that mark a delete."
    )

    srid: int | None = Field(
        default=None, gt=0, description="The CRS that every feature must be in."
    )
    assume_srid: int | None = Field(
        default=None, gt=0, description="The CRS of data that declares none."
    )

    expect: Expect | Mapping[str, Any] = Field(
        default={}, description="What must hold of every row."
    )
    rules: Sequence[Rule | Mapping[str, Any] | Callable[[Any], Any]] = Field(
        default=(), description="The team's own conditions, in SQL or as functions."
    )

    ignore_columns: Sequence[str] = Field(
        default=(), description="A column whose values are not compared with earlier ones."
    )
    thresholds: Mapping[str, float] = Field(default={}, description="Limits, by name.")
    on_breach: Mapping[str, Literal["skip", "fail", "warn"]] = Field(
        default={}, description="The verdict of a breach, by check."
    )

    ledger: str | Path | None = Field(
        default=None,
        repr=False,
        description="Where runs are recorded: a PostgreSQL URL, or a SQLite file.",
    )
    record: bool = Field(
        default=True,
        description="Record the run (the default). If not, the ledger is only read, and no metrics go out.",
    )
    keep_editions: int = Field(default=60, ge=2, description="How many accepted editions to keep.")
    private_columns: Sequence[str] = Field(
        default=(), description='A column whose values are neither kept nor compared; "*" for all.'
    )
    expected_interval: timedelta | str | float | None = Field(
        default=None, description="The longest normal gap between runs, such as 26h or 8d."
    )
    notify: Sequence[str] = Field(
        default=(),
        repr=False,
        description="An Apprise URL that is told of a held batch, and of the recovery.",
    )

    diagnose: bool = Field(
        default=True, description="Look for the cause of a crs or extent breach."
    )
    show_values: bool = Field(
        default=True, description="Give examples of rows' values. In Airflow it is off unless set."
    )
    report: str | Path | None = Field(default=None, description="Write the report here, as HTML.")
    offenders: str | Path | None = Field(
        default=None, description="Write every offending row to this GeoPackage."
    )
    changes: str | Path | None = Field(
        default=None,
        description="Write every added, removed, moved and edited row to this GeoPackage.",
    )
    clean_rows: str | Path | None = Field(
        default=None,
        description="Write the rows that broke nothing to this .gpkg or .parquet file.",
    )
    offenders_table: str | None = Field(
        default=None, description="List every offending row in this table of the database."
    )
    textfile: str | Path | None = Field(
        default=None, description="Write the dataset's metrics here, for node-exporter."
    )

    dataset: str | None = Field(
        default=None, description="The dataset's name, as in the config file."
    )
    config: str | Path | None = Field(
        default=None, description="The config file: spatial-health.toml unless set."
    )

    @classmethod
    def of(cls, values: Mapping[str, Any], origin: str = "") -> Self:
        """Validate `values`, raising a `ConfigError` of one line that starts with `origin`."""
        try:
            return cls.model_validate(values)
        except ValidationError as invalid:
            raise ConfigError(origin + problem_of(invalid, Options)) from None

    @field_validator("*", mode="before")
    @classmethod
    def _not_blank(cls, value: Any, info: Any) -> Any:
        # An unset variable or template must not turn into "the whole table" or "no reference".
        parts = value if isinstance(value, list | tuple) else [value]
        no_paths = not parts and info.field_name in ("path", "reference")
        if no_paths or any(isinstance(part, str) and not part.strip() for part in parts):
            raise ValueError(f"{info.field_name} is empty")
        if any(isinstance(part, str) and "\0" in part for part in parts):
            raise ValueError(f"{info.field_name} contains a NUL character")
        if isinstance(value, bool) and cls.model_fields[info.field_name].annotation is not bool:
            raise ValueError(f"{info.field_name} cannot be true or false")
        return value

    @field_validator("expect", mode="plain")
    @classmethod
    def _expectations(cls, expect: Any) -> Expect:
        try:
            return Expect.model_validate(expect)
        except ValidationError as invalid:
            raise ValueError(problem_of(invalid, Expect, "expect")) from None

    @field_validator("layers")
    @classmethod
    def _of_each_layer(cls, layers: Mapping[str, Any]) -> dict[str, "Options"]:
        found = {}
        for name, given in layers.items():
            if not isinstance(given, Mapping | Options):
                raise ValueError(f"layers.{name} is a table of options")
            try:
                found[name] = cls.model_validate(given)
            except ValidationError as invalid:
                raise ValueError(f"layer {name!r}: {problem_of(invalid, Options)}") from None
            for option in sorted(found[name].model_fields_set - {*LAYER_OPTIONS}):
                raise ValueError(f"layer {name!r}: {option} is an option of the whole delivery")
        if len({name.casefold() for name in found}) < len(found):
            raise ValueError("the names of two layers differ only in case")
        return found

    @field_validator("rules", mode="plain")
    @classmethod
    def _named_rules(cls, given: Any) -> list[Rule]:
        try:
            rules = [
                *map(Rule.model_validate, given if isinstance(given, list | tuple) else [given])
            ]
        except ValidationError as invalid:
            raise ValueError(problem_of(invalid, Rule, "rules")) from None
        names = [rule.name for rule in rules]
        for name in (name for name in names if names.count(name) > 1):
            raise ValueError(f"two rules are named {name!r}")
        return rules

    @field_validator("index_tables", "ignore_columns", "private_columns", "notify", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("srid", "assume_srid", mode="before")
    @classmethod
    def _without_authority(cls, value: Any) -> Any:
        return value.strip().upper().removeprefix("EPSG:") if isinstance(value, str) else value

    @field_validator("encoding", "reference_encoding")
    @classmethod
    def _known_encoding(cls, name: str | None, info: Any) -> str | None:
        if name is None:
            return None
        try:
            b"text".decode(name, "replace")
        except (LookupError, UnicodeError):
            raise ValueError(
                f"{info.field_name} {name!r} is not known: give one such as windows-1252"
            ) from None
        return codecs.lookup(name).name

    @field_validator("expected_interval")
    @classmethod
    def _in_seconds(cls, interval: timedelta | str | float | None) -> float | None:
        if isinstance(interval, str):
            if not (found := _DURATION.fullmatch(interval.strip().lower())):
                raise ValueError(
                    "expected_interval is a number with a unit (s, m, h, d, w), like 26h"
                )
            interval = float(found[1]) * _SECONDS[found[2] or "s"]
        seconds = interval.total_seconds() if isinstance(interval, timedelta) else interval
        if seconds is not None and not 0 < seconds < float("inf"):
            raise ValueError("expected_interval must be above zero")
        return seconds

    @field_validator("thresholds", mode="before")
    @classmethod
    def _not_switches(cls, thresholds: Any) -> Any:
        for name, value in thresholds.items() if isinstance(thresholds, Mapping) else ():
            if isinstance(value, bool):  # true would be read as 1, and allow everything
                raise ValueError(f"thresholds.{name} is a number, not true or false")
        return thresholds

    @field_validator("thresholds")
    @classmethod
    def _known_thresholds(cls, thresholds: Mapping[str, float]) -> Mapping[str, float]:
        for name in thresholds.keys() - checks.thresholds().keys():
            raise ValueError(f"unknown threshold {name!r}; {suggest(name, checks.thresholds())}")
        for check in checks.installed():
            try:
                check.thresholds.model_validate(thresholds)
            except ValidationError as invalid:
                error = invalid.errors()[0]
                raise ValueError(f"thresholds.{error['loc'][0]}: {error['msg']}") from None
        return thresholds

    @field_validator("on_breach")
    @classmethod
    def _known_checks(cls, on_breach: Mapping[str, str]) -> Mapping[str, str]:
        names = [*(check.name for check in checks.installed()), LAYERS]
        for name in on_breach.keys() - set(names):
            raise ValueError(f"on_breach names an unknown check {name!r}; {suggest(name, names)}")
        return on_breach

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for ways in (BATCH_OPTIONS, REFERENCE_OPTIONS):
            if len(given := [option for option in ways if getattr(self, option)]) > 1:
                raise ValueError(f"{given[0]} and {given[1]} cannot both be set")
        if find_column(self.id_column, self.private_columns):
            raise ValueError(f"reports name rows by {self.id_column}, so it cannot be private")
        return self

    @field_validator("deleted")
    @classmethod
    def _marks(cls, deleted: Mapping[str, Any]) -> Mapping[str, Any]:
        for name, given in deleted.items():
            values = given if isinstance(given, list | tuple) else [given]
            if not (values and all(isinstance(v, str | int) and str(v).strip() for v in values)):
                raise ValueError(
                    f'deleted.{name} is a value such as "D" or true, or a list of them'
                )
        return deleted

    @property
    def deletes(self) -> dict[str, Sequence[object]]:
        return {
            n: own if isinstance(own, list | tuple) else [own] for n, own in self.deleted.items()
        }

    @property
    def judged_as(self) -> Load | None:
        return "snapshot" if self.load == "changes" else self.load

    @property
    def lists_rows(self) -> bool:
        """Whether an output needs every row again, once the batch has been judged."""
        return bool(self.report or self.offenders or self.clean_rows or self.offenders_table)

    @property
    def expectations(self) -> Expect:
        return Expect.model_validate(self.expect)

    @property
    def given(self) -> dict[str, Any]:
        """Those that are set."""
        return {name: getattr(self, name) for name in self.model_fields_set}

    @property
    def layer_options(self) -> Mapping[str, "Options"]:
        return self.layers

    @property
    def row_rules(self) -> list[Rule]:
        return [*map(Rule.model_validate, self.rules)]

    @property
    def interval_seconds(self) -> float | None:
        return self.expected_interval if isinstance(self.expected_interval, float | int) else None

    @property
    def batch(self) -> str | None:
        """The batch id as text."""
        return None if self.batch_id is None else str(self.batch_id)


def as_list(paths: Paths) -> list[str]:
    return [str(paths)] if isinstance(paths, str | Path) else [str(path) for path in paths]
