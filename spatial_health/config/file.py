"""Reads the datasets of `spatial-health.toml`."""

import glob
import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from spatial_health.config import variables
from spatial_health.config.options import Options, as_list
from spatial_health.config.output_files import OUTPUT_FILES
from spatial_health.config.overlay import overlay
from spatial_health.model.errors import ConfigError, suggest
from spatial_health.sources.formats import is_file

_CONNECTION_STRING = re.compile(r"(?!sqlite:)[\w+]+://|\s*[a-z_]+\s*=")
_HEADINGS = "datasets", "defaults", "owners"
Table = dict[str, Any]


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    defaults: Table
    owners: dict[str, Table]
    datasets: dict[str, Table]

    @classmethod
    def at(cls, file: Path) -> Self:
        document = _document(file)
        for key in document.keys() - {*_HEADINGS}:
            if key in Options.model_fields.keys() - {"dataset"}:
                raise ConfigError(
                    f"{file}: {key!r} belongs under a [datasets.NAME] heading, or under [defaults]"
                )
            raise ConfigError(f"{file}: unknown key {key!r}; {suggest(key, _HEADINGS)}")
        datasets, defaults, owners = (document.get(key, {}) for key in _HEADINGS)
        if not isinstance(defaults, dict):
            raise ConfigError(f"{file}: put the defaults under one [defaults] heading")
        for kind, tables in {"dataset": datasets, "owner": owners}.items():
            if not (isinstance(tables, dict) and all(isinstance(t, dict) for t in tables.values())):
                raise ConfigError(f"{file}: each {kind} needs its own [{kind}s.NAME] heading")
        return cls(file, defaults, owners, datasets)

    def dataset(self, name: str) -> Options:
        """The dataset's options. Its own override its owner's, which override the defaults."""
        origin = f"dataset {name!r}"
        options = self._options(self.datasets[name], origin)
        if self.defaults or self.owners:
            options = self._over(self.shared(options.owner, origin), options, origin)
        return _from_folder_of(self.path, options)

    def shared(self, owner: str | None, origin: str) -> Options:
        """The options that a dataset inherits from the defaults and from its owner."""
        defaults = self._options(self.defaults, "defaults", is_shared=True)
        if not (self.owners and (owner := owner or defaults.owner)):
            return defaults
        if owner not in self.owners:  # a misspelt owner would get no notifications
            hint = suggest(owner, self.owners)
            raise ConfigError(f"{self.path}, {origin}: [owners] has no {owner!r}; {hint}")
        own = self._options(self.owners[owner], origin := f"owner {owner!r}", is_shared=True)
        return self._over(defaults, own.model_copy(update={"owner": owner}), origin)

    def contacts_of(self, name: str) -> Options:
        """The ledger, owner and receivers of an invalid dataset, as far as they can be parsed."""
        own = self.datasets[name]
        found = Table()
        owner = self.owners.get(str(own.get("owner", self.defaults.get("owner"))), {})
        table = self.defaults | owner | own
        for key in table.keys() & {"ledger", "owner", "notify"}:
            with suppress(ConfigError):
                found |= self._options({key: table[key]}, name).given
        return _from_folder_of(self.path, Options.of(found))

    def _over(self, under: Options, options: Options, origin: str) -> Options:
        return Options.of(overlay(under, options.given), f"{self.path}, {origin}: ")

    def _options(self, table: Table, origin: str, *, is_shared: bool = False) -> Options:
        origin = f"{self.path}, {origin}: "
        for key in table.keys() & {"dataset", "config"}:
            raise ConfigError(f"{origin}{key!r} cannot be set in the file")
        for key in table.keys() & OUTPUT_FILES.keys() if is_shared else ():
            raise ConfigError(
                f"{origin}each dataset needs its own {key}, or they would overwrite it"
            )
        try:
            values = variables.expanded(table)
        except ConfigError as unset:
            raise ConfigError(f"{origin}{unset}") from None
        return Options.of(values, origin)


def _document(file: Path) -> Table:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8 text, as TOML must be: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{file} is not valid TOML: {error}") from None


def _from_folder_of(file: Path, options: Options) -> Options:
    changes = _inputs_beside(file, options, "path", "reference")
    # A layer's `path` is relative to the delivery, so it is not resolved here.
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
    if "://" in path:
        return path
    own = Path(path).expanduser()
    is_glob = glob.has_magic(path) and not (file.parent / own).exists()
    return str((glob.escape(str(file.parent)) if is_glob else file.parent) / own)


def sqlite_path(ledger: str | Path) -> Path | None:
    """The file that a `ledger` option names, or None if it is a connection string."""
    if isinstance(ledger, str) and _CONNECTION_STRING.match(ledger):
        return None
    return Path(re.sub(r"^sqlite:///?", "", str(ledger))).expanduser()
