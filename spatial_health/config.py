"""`spatial-health.toml`: reading its datasets, and laying a run's own options over one."""

import glob
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spatial_health.errors import ConfigError, suggest
from spatial_health.options import Options, as_list

DEFAULT_FILE = Path("spatial-health.toml")
# Setting the first of these for a run sets aside the dataset's other way of naming the same thing.
_REPLACES = {
    "path": ("table",),
    "table": ("path",),
    "reference": ("reference_table", "reference_where"),
    "reference_table": ("reference", "reference_layer"),
}


def read_datasets(file: Path) -> dict[str, Options]:
    """Every dataset in the file, validated, with paths taken from the file's folder."""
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
    return {name: _dataset(file, name, table) for name, table in tables.items()}


def _dataset(file: Path, name: str, table: dict[str, Any]) -> Options:
    origin = f"{file}, dataset {name!r}: "
    for key in table.keys() & {"dataset", "config"}:
        raise ConfigError(f"{origin}{key!r} cannot be set in the file")
    options = Options.of(table, origin)
    paths = {
        key: [_beside(file, path) for path in as_list(value)]
        for key in ("path", "reference")
        if (value := getattr(options, key))
    }
    return options.model_copy(update=paths)


def _beside(file: Path, path: str) -> str:
    plain = file.parent / Path(path).expanduser()
    if "://" in path or plain.exists() or not glob.has_magic(path):
        return path if "://" in path else str(plain)
    return str(glob.escape(str(file.parent)) / Path(path).expanduser())


def resolve(given: Mapping[str, Any], *, has_data: bool = False) -> Options:
    """The options of a run: those `given`, over its dataset's. None counts as not given."""
    values = {
        key: value
        for key, value in given.items()
        if value is not None or key not in Options.model_fields
    }
    run = Options.of(values)
    file = Path(run.config or DEFAULT_FILE).expanduser()
    if run.config or file.exists():
        datasets = read_datasets(file)
        if (name := _choose(run, datasets, file, has_data)) is not None:
            values = _overlay(datasets[name], values, has_data) | {"dataset": name}
    options = Options.of(values)
    options.require_complete(has_data=has_data)
    return options


def _choose(run: Options, datasets: dict[str, Options], file: Path, has_data: bool) -> str | None:
    if run.dataset is not None:
        if run.dataset not in datasets:
            hint = suggest(run.dataset, datasets) if datasets else "it has none"
            raise ConfigError(f"{file} has no dataset {run.dataset!r}; {hint}")
        return run.dataset
    # A check of a configured table or file must not fall back to looser defaults unnoticed.
    candidates = [name for name, dataset in datasets.items() if _same_source(run, dataset)]
    if not candidates and (run.config or not (run.path or run.table or has_data)):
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


def _same_source(run: Options, dataset: Options) -> bool:
    if run.path and dataset.path:
        mine, theirs = (
            {Path(p).resolve() for p in as_list(paths)} for paths in (run.path, dataset.path)
        )
        return mine == theirs and run.layer in (None, dataset.layer)
    return run.table is not None and run.table == dataset.table


def _overlay(dataset: Options, given: dict[str, Any], has_data: bool) -> dict[str, Any]:
    replaced = {key for option in given for key in _REPLACES.get(option, ())}
    replaced |= {"path", "table"} if has_data else set()
    stored = {key: getattr(dataset, key) for key in dataset.model_fields_set - replaced}
    merged = {
        key: {**stored.get(key, {}), **given.get(key, {})} for key in ("thresholds", "on_breach")
    }
    return stored | given | merged
