"""Every option, defined once for the command line, the TOML file, the Python API and Airflow."""

import codecs
import warnings
from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Literal, Self
from uuid import UUID

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator

from spatial_health import checks
from spatial_health.common.names import find_column
from spatial_health.config.problems import problem_of
from spatial_health.config.scopes import Scope, about, option
from spatial_health.model.durations import DAY, in_seconds
from spatial_health.model.errors import ConfigError, suggest
from spatial_health.model.expectations import Expect, Rule
from spatial_health.model.profile import Load, StatedLoad

DEFAULT_TABLE = "raw_ingestion_layer"
DEFAULT_BATCH_COLUMN = "ingestion_batch_id"
BATCH_OPTIONS = ("path", "table", "schema")
REFERENCE_OPTIONS = ("reference", "reference_table", "reference_schema")

Paths = str | Path | Sequence[str | Path]
Duration = timedelta | str | float
_TABLE_FORMATS = ".csv", ".tsv", ".parquet", ".xlsx"
_OF_FILES = Scope.FILES | Scope.LAYER
_READS = _OF_FILES | Scope.SOURCE | Scope.READING
_NAMES_BATCH = Scope.ONE_DATASET | Scope.SELECTS
_OF_REFERENCE = Scope.LAYER | Scope.TODAY
_JUDGES = Scope.LAYER | Scope.VERDICT
_OUTPUT = Scope.ONE_DATASET | Scope.TODAY
# The `schema` option shadows a deprecated pydantic method.
warnings.filterwarnings("ignore", 'Field name "schema" in "Options"', UserWarning)


class Options(BaseModel):
    """What to check, what to compare it with, and how strictly."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True
    )

    path: Paths | None = option(
        None,
        "Files, folders or globs: one batch.",
        Scope.LAYER | Scope.WHOLE | Scope.SOURCE | Scope.ONE_DATASET,
    )
    layer: str | None = option(
        None,
        "Check only this layer, and not all as one delivery.",
        _OF_FILES | Scope.SOURCE | _NAMES_BATCH,
    )
    layers: Mapping[str, Any] = option(
        {}, "By name, the options of a delivery's layers.", Scope.WHOLE | Scope.FILE_ONLY
    )
    x_column: str | None = option(None, "A CSV's x or longitude column.", _READS)
    y_column: str | None = option(None, "A CSV's y or latitude column.", _READS)
    encoding: str | None = option(
        None, "The text encoding if it is not UTF-8, such as windows-1252.", _READS, metavar="NAME"
    )

    dsn: str | None = option(
        None,
        "The PostgreSQL connection string. Defaults to the PG* environment variables.",
        Scope.SOURCE,
        repr=False,
    )
    table: str | None = option(
        None,
        f"The table or view. With a batch id, {DEFAULT_TABLE} unless set.",
        Scope.SOURCE | Scope.TODAY | _NAMES_BATCH,
    )
    schema: str | None = option(  # type: ignore[assignment]
        None,
        "Check every table of this schema, as one delivery.",
        Scope.WHOLE | Scope.TODAY | _NAMES_BATCH,
        metavar="NAME",
    )
    batch_id: str | int | date | UUID | None = option(
        None, "The batch. Without it, the whole table is checked.", Scope.SOURCE | Scope.SELECTS
    )
    whole_table: bool = option(
        False,
        "Check the whole table; the batch id is then only a label.",
        Scope.LAYER | Scope.SOURCE,
    )
    batch_column: str = option(
        DEFAULT_BATCH_COLUMN, "The batch id's column.", Scope.LAYER | Scope.SOURCE | Scope.READING
    )
    geometry_column: str | None = option(
        None, "The geometry column. Needed if there are several.", _READS
    )
    id_column: str | None = option(
        None,
        "The key column. It identifies rows in reports and matches them between editions.",
        _JUDGES | Scope.SOURCE | Scope.READING,
    )
    label_column: str | None = option(
        None, "The column with each row's display name. Defaults to one such as name.", Scope.LAYER
    )
    index_tables: Sequence[str] = option(
        (),
        "A table whose spatial index must be healthy.",
        Scope.LAYER | Scope.WHOLE | Scope.TODAY,
        metavar="TABLE",
    )
    statement_timeout: float = option(
        1800, "The timeout of each SQL statement.", Scope.SOURCE, metavar="SECONDS", gt=0, le=DAY
    )
    lock_timeout: float = option(
        10, "Seconds to wait for a lock.", Scope.SOURCE, metavar="SECONDS", gt=0, le=DAY
    )
    time_limit: Duration = option(
        "2h", "The time limit per dataset, when checking several.", metavar="DURATION"
    )

    reference: Paths | None = option(
        None,
        "Files to compare the batch with.",
        _OF_REFERENCE | Scope.WHOLE | Scope.ONE_DATASET,
        metavar="PATH",
    )
    reference_layer: str | None = option(None, "The reference's layer.", _OF_REFERENCE)
    reference_encoding: str | None = option(
        None,
        "The reference's encoding, if it is not the batch's.",
        _OF_REFERENCE | Scope.WHOLE,
        metavar="NAME",
    )
    reference_table: str | None = option(
        None, "A table to compare the batch with.", _OF_REFERENCE | Scope.ONE_DATASET
    )
    reference_schema: str | None = option(
        None,
        "A schema to compare a delivery's layers with.",
        Scope.WHOLE | Scope.TODAY | Scope.ONE_DATASET,
        metavar="NAME",
    )
    reference_where: str | None = option(
        None, "SQL that picks the reference's rows.", _OF_REFERENCE, metavar="SQL"
    )
    reference_geometry_column: str | None = option(
        None, "The reference's geometry column.", _OF_REFERENCE
    )
    load: StatedLoad | None = option(
        None,
        "snapshot: a full new edition. incremental: a part. changes: rows that replace, add "
        "or delete by id_column. Unless set, the ledger's history decides between the first two.",
        Scope.LAYER,
        metavar="snapshot|incremental|changes",
    )
    deleted: Mapping[str, Any] = option(
        {},
        "In a load of changes, the column and the value that mark a delete.",
        metavar="COLUMN=VALUE",
    )

    srid: int | None = option(
        None, "The CRS that every feature must be in.", _OF_FILES | Scope.VERDICT, gt=0
    )
    assume_srid: int | None = option(None, "The CRS of data that declares none.", _READS, gt=0)

    expect: Expect | Mapping[str, Any] = option(
        {}, "What must hold of every row.", Scope.LAYER | Scope.FILE_ONLY
    )
    rules: Sequence[Rule | Mapping[str, Any] | Callable[[Any], Any]] = option(
        (), "The team's own conditions, in SQL or as functions.", Scope.LAYER | Scope.FILE_ONLY
    )

    ignore_columns: Sequence[str] = option(
        (), "A column whose values are not compared with earlier ones.", _JUDGES, metavar="COLUMN"
    )
    thresholds: Mapping[str, float] = option(
        {}, "Limits, by name.", Scope.LAYER, metavar="NAME=VALUE"
    )
    on_breach: Mapping[str, Literal["skip", "fail", "warn"]] = option(
        {}, "The verdict of a breach, by check.", Scope.LAYER, metavar="CHECK=skip|fail|warn"
    )

    ledger: str | Path | None = option(
        None,
        "Where runs are recorded: a PostgreSQL URL, or a SQLite file.",
        metavar="URL",
        repr=False,
    )
    record: bool = option(
        True,
        "Record the run (the default). If not, the ledger is only read, and no metrics go out.",
    )
    keep_editions: int = option(60, "How many accepted editions to keep.", metavar="N", ge=2)
    private_columns: Sequence[str] = option(
        (),
        'A column whose values are neither kept nor compared; "*" for all.',
        _JUDGES,
        metavar="COLUMN",
    )
    expected_interval: Duration | None = option(
        None, "The longest normal gap between runs, such as 26h or 8d.", metavar="DURATION"
    )
    owner: str | None = option(
        None,
        "The team that owns the dataset. With --all, check only that team's datasets.",
        metavar="NAME",
    )
    notify: Sequence[str] = option(
        (),
        "An Apprise URL to notify when a batch is held, and when the dataset recovers.",
        metavar="URL",
        repr=False,
    )

    diagnose: bool = option(
        True, "Read a held batch again, for its likely cause, map and offending rows."
    )
    show_values: bool = option(
        True, "Give examples of rows' values. In Airflow it is off unless set."
    )
    report: str | Path | None = option(
        None, "Write the report here, as HTML.", _OUTPUT, metavar="FILE.html"
    )
    offenders: str | Path | None = option(
        None, "Write every offending row to this GeoPackage.", _OUTPUT, metavar="FILE.gpkg"
    )
    changes: str | Path | None = option(
        None,
        "Write every added, removed, moved and edited row to this GeoPackage.",
        _OUTPUT,
        metavar="FILE.gpkg",
    )
    clean_rows: str | Path | None = option(
        None,
        "Write the rows that broke no check to this .gpkg or .parquet file.",
        _OUTPUT,
        metavar="FILE",
    )
    offenders_table: str | None = option(
        None, "List every offending row in this table of the database.", Scope.TODAY
    )
    textfile: str | Path | None = option(
        None, "Write the dataset's metrics here, for node-exporter.", _OUTPUT, metavar="FILE"
    )

    dataset: str | None = option(
        None,
        "The dataset's name, as in the config file.",
        Scope.SOURCE | _NAMES_BATCH,
        metavar="NAME",
    )
    config: str | Path | None = option(
        None, "The config file: spatial-health.toml unless set.", Scope.SOURCE, metavar="FILE"
    )

    @classmethod
    def named(cls, scope: Scope) -> list[str]:
        """The options that have this scope."""
        return [name for name, field in cls.model_fields.items() if scope & about(field).scope]

    @classmethod
    def of(cls, values: Mapping[str, Any], origin: str = "") -> Self:
        """Validate `values`, raising a `ConfigError` of one line that starts with `origin`."""
        try:
            return cls.model_validate(values)
        except ValidationError as invalid:
            raise ConfigError(origin + problem_of(invalid, cls.model_fields)) from None

    @field_validator("*", mode="before")
    @classmethod
    def _not_blank(cls, value: Any, info: Any) -> Any:
        # An unset variable or template must not turn into "the whole table" or "no reference".
        parts = _listed(value)
        no_paths = not parts and info.field_name in ("path", "reference")
        if no_paths or any(isinstance(part, str) and not part.strip() for part in parts):
            raise ValueError(f"{info.field_name} is empty")
        if any(isinstance(part, str) and "\0" in part for part in parts):
            raise ValueError(f"{info.field_name} contains a NUL character")
        kind = cls.model_fields[info.field_name].annotation
        if isinstance(value, bool) and kind is not bool:
            raise ValueError(f"{info.field_name} cannot be true or false")
        return [value] if isinstance(value, str) and kind == Sequence[str] else value

    @field_validator("expect", mode="plain")
    @classmethod
    def _expectations(cls, expect: Any) -> Expect:
        return Expect.model_validate(expect)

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
                raise ValueError(
                    f"layer {name!r}: {problem_of(invalid, cls.model_fields)}"
                ) from None
            for wrong in sorted(found[name].model_fields_set - {*cls.named(Scope.LAYER)}):
                raise ValueError(f"layer {name!r}: {wrong} is an option of the whole delivery")
        if len({name.casefold() for name in found}) < len(found):
            raise ValueError("the names of two layers differ only in case")
        return found

    @field_validator("rules", mode="plain")
    @classmethod
    def _named_rules(cls, given: Any) -> list[Rule]:
        rules = [*map(Rule.model_validate, _listed(given))]
        names = [rule.name for rule in rules]
        for name in (name for name in names if names.count(name) > 1):
            raise ValueError(f"two rules are named {name!r}")
        return rules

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

    @field_validator("expected_interval", "time_limit")
    @classmethod
    def _in_seconds(cls, duration: Duration | None, info: Any) -> float | None:
        return None if duration is None else in_seconds(duration, info.field_name)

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
        for model in checks.threshold_models():
            model.model_validate(thresholds)
        return thresholds

    @field_validator("on_breach")
    @classmethod
    def _known_checks(cls, on_breach: Mapping[str, str]) -> Mapping[str, str]:
        names = checks.names()
        for name in on_breach.keys() - set(names):
            raise ValueError(f"on_breach names an unknown check {name!r}; {suggest(name, names)}")
        return on_breach

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for ways in (BATCH_OPTIONS, REFERENCE_OPTIONS):
            if len(given := [name for name in ways if getattr(self, name)]) > 1:
                raise ValueError(f"{given[0]} and {given[1]} cannot both be set")
        if find_column(self.id_column, self.private_columns):
            raise ValueError(f"reports name rows by {self.id_column}, so it cannot be private")
        return self

    @field_validator("deleted")
    @classmethod
    def _marks(cls, deleted: Mapping[str, Any]) -> Mapping[str, Any]:
        for name, given in deleted.items():
            values = _listed(given)
            if not (values and all(isinstance(v, str | int) and str(v).strip() for v in values)):
                raise ValueError(
                    f'deleted.{name} is a value such as "D" or true, or a list of them'
                )
        return deleted

    @property
    def deletes(self) -> dict[str, Sequence[object]]:
        return {name: _listed(own) for name, own in self.deleted.items()}

    @property
    def judged_as(self) -> Load | None:
        return "snapshot" if self.load == "changes" else self.load

    @property
    def may_be_plain(self) -> bool:
        """Whether a batch without geometry is checked as a plain table instead of being refused.

        A CSV that lost its coordinates looks like a plain table. So such a file is taken for one
        only if `id_column`, `rules` or `expect` shows that the user means to check its columns.
        """
        of_geometry = self.srid, self.assume_srid, self.geometry_column, self.x_column
        if any(of_geometry) or self.expectations.needs_geometry:
            return False
        if not self.path:
            return not self.schema
        are_tables = all(Path(path).suffix.lower() in _TABLE_FORMATS for path in as_list(self.path))
        if self.layer and not are_tables:  # such a format says whether a layer has geometry
            return True
        return are_tables and bool(self.id_column or self.rules or self.expectations.stated)

    @property
    def may_be_delivery(self) -> bool:
        return bool(self.path or self.schema) and not self.layer

    @property
    def lists_rows(self) -> bool:
        """Whether an output needs a second read of the rows, after the verdict."""
        return bool(self.report or self.offenders or self.clean_rows or self.offenders_table)

    @property
    def expectations(self) -> Expect:
        return Expect.model_validate(self.expect)

    @property
    def given(self) -> dict[str, Any]:
        """The options that were set explicitly."""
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


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def as_list(paths: Paths) -> list[str]:
    return [str(paths)] if isinstance(paths, str | Path) else [str(path) for path in paths]
