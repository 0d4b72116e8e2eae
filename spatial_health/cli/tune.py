"""`spatial-health tune`."""

from typing import Annotated, Any

import typer

from spatial_health.checks.limits import MARGIN
from spatial_health.cli.flags import LEDGER_HELP, given_options, with_options
from spatial_health.config import datasets as config
from spatial_health.ledger import runs
from spatial_health.ledger.database import Ledger
from spatial_health.model.errors import ConfigError, printable
from spatial_health.remedies import tune

_RECENT_RUNS = 1000


@with_options(dataset="The dataset to tune. Needed if the ledger has several.", **LEDGER_HELP)
def command(
    margin: Annotated[
        float,
        typer.Option(
            min=0, max=100, help="How many times the accepted batches' own variation to allow."
        ),
    ] = MARGIN,
    **flags: Any,
) -> int:
    """Propose thresholds from a dataset's accepted batches, as TOML."""
    options = config.for_ledger(given_options(flags))
    with Ledger.at(options.ledger).reading() as sql:
        names = [row.name for row in sql("dataset_list", dataset="")]
        if (dataset := options.dataset or (names[0] if len(names) == 1 else None)) not in names:
            raise ConfigError(
                f"pick one of the ledger's datasets with --dataset: {', '.join(names)}"
            )
        past = runs.history(sql, dataset=dataset, limit=_RECENT_RUNS)
    proposals = tune.propose([run.report for run in past], margin)

    print(config.heading(str(dataset), "thresholds"))
    for name, proposal in proposals.items():
        basis = f"typically {proposal.typical:.3g}, in {proposal.batches} batches"
        print(f"{name} = {proposal.value}  # {basis}")
    replayed = [
        (run, tune.replay(run.report, proposals, options.on_breach)) for run in reversed(past)
    ]
    changed = [(run, verdict) for run, verdict in replayed if verdict != run.report.verdict]
    print(
        f"\n# Of the last {len(past):,} runs, {len(changed):,} would change verdict{':' if changed else '.'}"
    )
    for run, verdict in changed:
        print(printable(f"#   {run.batch_id}: {run.report.verdict} -> {verdict}"))
    return 0
