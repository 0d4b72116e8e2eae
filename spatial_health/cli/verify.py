"""`spatial-health verify`."""

from spatial_health.cli.console import reading, say
from spatial_health.cli.flags import LEDGER_HELP, Given, with_options
from spatial_health.config.options import Options
from spatial_health.config.scopes import Scope
from spatial_health.model.report import Verdict
from spatial_health.pipeline.run import resolve_options


@with_options(
    [*Options.named(Scope.SOURCE), "schema", "srid", "load", "private_columns"],
    ledger=LEDGER_HELP["ledger"],
    batch_id="The batch. Without it, the whole table.",
    dataset="The dataset that must have accepted it.",
    schema="A schema whose tables are one delivery.",
    layer="The layer to verify, if it was checked as a dataset of its own.",
    srid="As for the check: the CRS of a CSV that declares none.",
    whole_table="The batch id is only a label, as it was for the check.",
)
def command(given: Given, as_json: bool = False) -> int:
    """Say whether this exact data is currently accepted. Exits with 0 if so, or else with 99."""
    from spatial_health.pipeline.verifying import verify

    with reading() as caller:
        found = verify(resolve_options(given, caller), caller)
    if as_json:
        print(found.model_dump_json())
    else:
        say(f"{'ACCEPTED' if found else 'NOT ACCEPTED'}  {found.why}")
    return (Verdict.PASS if found else Verdict.SKIP).exit_code
