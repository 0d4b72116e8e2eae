"""`spatial-health retire`."""

from spatial_health.cli.console import say
from spatial_health.cli.flags import on_ledger
from spatial_health.config import datasets as config
from spatial_health.config.options import Options
from spatial_health.ledger import standing
from spatial_health.ledger.database import Ledger
from spatial_health.model.errors import ConfigError


@on_ledger(dataset="The dataset to retire.")
def command(options: Options) -> None:
    """Remove a renamed or abandoned dataset from status and the metrics."""
    if (name := options.dataset) is None:
        raise ConfigError("name the dataset with --dataset")
    if name in config.datasets_of(options):
        raise ConfigError(f"remove dataset {name!r} from {config.file_of(options)} first")
    with Ledger.at(options.ledger).amending() as sql:
        if not standing.retire(sql, name):
            raise ConfigError(f"the ledger lists no dataset {name!r}")
    say(f"Retired {name}. Its runs and holds stay, and its next run lists it again.")
