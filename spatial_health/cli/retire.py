"""`spatial-health retire`."""

from typing import Any

from spatial_health.cli.flags import LEDGER_HELP, given_options, with_options
from spatial_health.config import datasets as config
from spatial_health.ledger import standing
from spatial_health.ledger.database import Ledger
from spatial_health.model.errors import ConfigError, printable


@with_options(dataset="The dataset to retire.", **LEDGER_HELP)
def command(**flags: Any) -> int:
    """Remove a renamed or abandoned dataset from status and the metrics."""
    options = config.for_ledger(given_options(flags))
    if (name := options.dataset) is None:
        raise ConfigError("name the dataset with --dataset")
    if name in config.datasets_of(options):
        raise ConfigError(f"remove dataset {name!r} from {config.file_of(options)} first")
    with Ledger.at(options.ledger).amending() as sql:
        if not standing.retire(sql, name):
            raise ConfigError(f"the ledger lists no dataset {name!r}")
    print(printable(f"Retired {name}. Its runs and holds stay, and its next run lists it again."))
    return 0
