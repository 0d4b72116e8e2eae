"""`spatial-health.toml`: reading its datasets, and laying a run's own options over one."""

import glob
import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import tomli_w

from spatial_health.common.names import find_column
from spatial_health.config.matching import SameTable, datasets_for
from spatial_health.config.options import BATCH_OPTIONS, Options, as_list
from spatial_health.config.output_files import OUTPUT_FILES
from spatial_health.model.errors import ConfigError, suggest
from spatial_health.sources.formats import is_file

DEFAULT_FILE = Path("spatial-health.toml")
LEDGER_VARIABLE = "SPATIAL_HEALTH_LEDGER"
_CONNECTION_STRING = re.compile(r"(?!sqlite:)[\w+]+://|\s*[a-z_]+\s*=")
# Setting the first of these for a run sets aside the dataset's other way of naming the same thing.
_REPLACES = {
    "path": ("table", "schema"),
    "table": ("path", "schema"),
    "schema": ("path", "table"),
    "reference": ("reference_table", "reference_schema", "reference_where"),
    "reference_table": ("reference", "reference_schema", "reference_layer", "reference_encoding"),
    "reference_schema": ("reference", "reference_table", "reference_layer", "reference_encoding"),
}


def read_datasets(file: Path, wanted: str | None = None) -> dict[str, Options]:
    """The `wanted` dataset, or else all: validated, with paths taken from the file's folder."""
    tables = _tables_in(file)
    names = [wanted] if wanted in tables else tables
    return {name: _dataset(file, name, tables[name]) for name in names}


def read_despite_mistakes(file: Path) -> tuple[dict[str, Options], dict[str, ConfigError]]:
    """Every dataset, and the mistakes by name. One with a mistake has only its ledger and receivers."""
    datasets, mistakes = {}, {}
    for name, table in _tables_in(file).items():
        try:
            datasets[name] = _dataset(file, name, table)
        except ConfigError as mistake:
            datasets[name], mistakes[name] = Options(), mistake
            with suppress(ConfigError):
                kept = {key: table[key] for key in table.keys() & {"ledger", "notify"}}
                datasets[name] = _dataset(file, name, kept)
    return datasets, mistakes


def _tables_in(file: Path) -> dict[str, dict[str, Any]]:
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8 text, as TOML must be: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{file} is not valid TOML: {error}") from None

    for key in document.keys() - {"datasets"}:
        if key in Options.model_fields.keys() - {"dataset"}:
            raise ConfigError(f"{file}: {key!r} belongs under a [datasets.NAME] heading")
        raise ConfigError(f"{file}: unknown key {key!r}; {suggest(key, ['datasets'])}")
    tables = document.get("datasets", {})
    if not (isinstance(tables, dict) and all(isinstance(table, dict) for table in tables.values())):
        raise ConfigError(f"{file}: each dataset needs its own [datasets.NAME] heading")
    return tables


def _dataset(file: Path, name: str, table: dict[str, Any]) -> Options:
    origin = f"{file}, dataset {name!r}: "
    for key in table.keys() & {"dataset", "config"}:
        raise ConfigError(f"{origin}{key!r} cannot be set in the file")
    if isinstance(table.get("ledger"), str):
        table = table | {"ledger": _with_variables(table["ledger"], origin)}
    options = Options.of(table, origin)
    changes = _inputs_beside(file, options, "path", "reference")
    # A layer's own path lies within the delivery's.
    if options.layers:
        changes["layers"] = {
            name: own.model_copy(update=_inputs_beside(file, own, "reference"))
            for name, own in options.layer_options.items()
        }
    for key in OUTPUT_FILES:
        if (output := getattr(options, key)) and "://" not in str(output):
            changes[key] = file.parent / Path(output).expanduser()
    if options.ledger and (database := sqlite_path(options.ledger)):
        changes["ledger"] = file.parent / database
    return options.model_copy(update=changes)


def _with_variables(text: str, origin: str) -> str:
    def value(found: re.Match[str]) -> str:
        if not (own := os.environ.get(found[1])):
            raise ConfigError(f"{origin}ledger names the variable {found[1]}, which is not set")
        return own

    return re.sub(r"\$\{(\w+)\}", value, text)


def _inputs_beside(file: Path, options: Options, *keys: str) -> dict[str, Any]:
    changes: dict[str, Any] = {
        key: [_beside(file, path) for path in as_list(value)]
        for key in keys
        if (value := getattr(options, key))
    }
    if "expect" in options.model_fields_set:
        changes["expect"] = options.expectations.with_files(partial(_beside, file), is_file)
    return changes


def _beside(file: Path, path: str) -> str:
    plain = file.parent / Path(path).expanduser()
    if "://" in path or plain.exists() or not glob.has_magic(path):
        return path if "://" in path else str(plain)
    return str(glob.escape(str(file.parent)) / Path(path).expanduser())


def sqlite_path(ledger: str | Path) -> Path | None:
    """The file that a `ledger` option names, or None if it is a connection string."""
    if isinstance(ledger, str) and _CONNECTION_STRING.match(ledger):
        return None
    return Path(re.sub(r"^sqlite:///?", "", str(ledger))).expanduser()


def place_of(ledger: str | Path | None) -> object:
    """The same for two spellings of one file."""
    return file.resolve() if ledger and (file := sqlite_path(ledger)) else ledger


def resolve(
    given: Mapping[str, Any], *, has_data: bool = False, same_table: SameTable | None = None
) -> Options:
    """The options of a run: those `given`, over its dataset's. None counts as not given.

    `config` is set in the result only if a dataset from that file applies.
    """
    values = {
        key: value
        for key, value in given.items()
        if value is not None or key not in Options.model_fields
    }
    run = Options.of(values)
    file = file_of(run)
    if has_file(run):
        datasets = read_datasets(file, run.dataset)
        if (name := _choose(run, datasets, file, has_data, same_table)) is not None:
            values = overlay(datasets[name], values, has_data=has_data) | {
                "dataset": name,
                "config": file,
            }
    if ledger := os.environ.get(LEDGER_VARIABLE):
        values.setdefault("ledger", ledger)
    return _of_picked_layer(Options.of(values), run)


def _of_picked_layer(options: Options, run: Options) -> Options:
    """If one layer is checked by itself, it still has the options that the delivery gives it."""
    picked = options.layer or (options.table or "").rpartition(".")[2]
    if not (picked and options.layers):
        return options
    own = options.layers.get(find_column(picked, list(options.layers)) or "", Options())
    values = {key: value for key, value in own.given.items() if key not in run.model_fields_set}
    values.pop("path", None)
    return Options.of(overlay(options, values) | {"layers": {}})


def for_ledger(given: Mapping[str, Any]) -> Options:
    """The options of a command that works on the ledger, and on all datasets unless one is named."""
    run = Options.of(given)
    datasets = read_datasets(file_of(run), run.dataset) if has_file(run) else {}
    if run.dataset in datasets:
        return resolve(given)
    ledgers = {dataset.ledger for dataset in datasets.values() if dataset.ledger}
    only = ledgers.pop() if len(ledgers) == 1 else None
    return Options.of({"ledger": only or os.environ.get(LEDGER_VARIABLE) or None, **given})


def datasets_of(run: Options) -> dict[str, Options]:
    """The datasets in a run's config file."""
    return read_datasets(file_of(run)) if has_file(run) else {}


def has_file(run: Options) -> bool:
    """The default file need not exist."""
    return bool(run.config) or DEFAULT_FILE.exists()


def heading(dataset: str, *parts: str) -> str:
    """The TOML heading of a dataset, or of a table in it."""
    name = tomli_w.dumps({dataset: {}}).strip()[1:-1]
    return f"[{'.'.join(['datasets', name, *parts])}]"


def file_of(run: Options) -> Path:
    return Path(run.config or DEFAULT_FILE).expanduser()


def _choose(
    run: Options,
    datasets: dict[str, Options],
    file: Path,
    has_data: bool,
    same_table: SameTable | None,
) -> str | None:
    if run.dataset is not None:
        if run.dataset not in datasets:
            hint = suggest(run.dataset, datasets) if datasets else "it has none"
            raise ConfigError(f"{file} has no dataset {run.dataset!r}; {hint}")
        return run.dataset
    # A check of a configured table or file must not fall back to looser defaults unnoticed.
    candidates = [] if has_data else datasets_for(run, datasets, same_table)
    if not candidates and (run.config or not (run.path or run.table or run.schema or has_data)):
        wants_table = run.batch_id is not None and not run.config
        candidates = [
            name for name, dataset in datasets.items() if not (wants_table and dataset.path)
        ]
        if run.config and not candidates:
            raise ConfigError(f"{file} has no datasets")
    if len(candidates) > 1:
        raise ConfigError(
            f"pick one of the datasets in {file} with --dataset: {', '.join(candidates)}"
        )
    return next(iter(candidates), None)


def overlay(dataset: Options, given: dict[str, Any], *, has_data: bool = False) -> dict[str, Any]:
    replaced = {key for option in given for key in _REPLACES.get(option, ())}
    replaced |= {*BATCH_OPTIONS} if has_data else set()
    stored = {key: getattr(dataset, key) for key in dataset.model_fields_set - replaced}
    merged = {
        key: {**stored.get(key, {}), **given.get(key, {})} for key in ("thresholds", "on_breach")
    }
    # A run's own expectations and rules add to the dataset's, and replace only their namesakes.
    run = Options.of(given)
    merged["expect"] = {
        key: getattr(expect, key)
        for expect in (dataset.expectations, run.expectations)
        for key in expect.model_fields_set
    }
    if private := [*dataset.private_columns, *run.private_columns]:  # no run makes one public
        merged["private_columns"] = private  # type: ignore[assignment]
    if run.layers:
        merged["layers"] = {**dataset.layers} | {
            name: overlay(dataset.layers.get(name, Options()), own.given)
            for name, own in run.layer_options.items()
        }
    rules = {rule.name: rule for rule in [*dataset.row_rules, *run.row_rules]}
    return stored | given | merged | {"rules": list(rules.values())}
