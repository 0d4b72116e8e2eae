"""`spatial-health tune`."""

from spatial_health.checks.limits import MARGIN
from spatial_health.cli.console import say
from spatial_health.cli.flags import flag, on_ledger
from spatial_health.config import datasets as config
from spatial_health.config.options import Options
from spatial_health.ledger import runs
from spatial_health.ledger.database import Ledger
from spatial_health.model.errors import ConfigError
from spatial_health.remedies import tune

_RECENT_RUNS = 1000


@on_ledger(dataset="The dataset to tune. Needed if the ledger has several.")
def command(
    options: Options,
    margin: float = flag(
        "--margin NUMBER",
        "How many times the accepted batches' own variation to allow.",
        MARGIN,
        min=0,
        max=100,
    ),
) -> None:
    """Propose thresholds from a dataset's accepted batches, as TOML."""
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
    changed = [
        f"#   {run.batch_id}: {run.report.verdict} -> {verdict}"
        for run in reversed(past)
        if (verdict := tune.replay(run.report, proposals, options.on_breach)) != run.report.verdict
    ]
    summary = f"# Of the last {len(past):,} runs, {len(changed):,} would change verdict"
    say("", summary + (":" if changed else "."), *changed)
