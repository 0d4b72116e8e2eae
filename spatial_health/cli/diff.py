"""`spatial-health diff`."""

import json
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from spatial_health.cli.console import opened, say
from spatial_health.cli.flags import DAY, LEDGER_HELP, Given, argument, flag, with_options
from spatial_health.common.atomic_write import remove
from spatial_health.common.wording import plural
from spatial_health.config import datasets as config
from spatial_health.config.completeness import require_complete
from spatial_health.config.options import Options
from spatial_health.config.output_files import OUTPUT_FILES
from spatial_health.config.scopes import Scope
from spatial_health.inputs.output_guard import require_harmless
from spatial_health.model.errors import ConfigError

if TYPE_CHECKING:
    from spatial_health.compare.changes import Changes


@with_options(
    [
        *Options.named(Scope.FILES),
        "reference_layer",
        "reference_encoding",
        "ignore_columns",
        "statement_timeout",
    ],
    srid="The CRS of a CSV that has none.",
    id_column="The key column. Unless set, a key is detected, or rows match by values and location.",
    dsn="The database, if OLD and NEW are tables.",
    dataset="In place of OLD and NEW: compare two of this dataset's kept editions.",
    **LEDGER_HELP,
)
def command(
    given: Given,
    old: str | None = argument("The earlier edition: a file, a folder or a glob."),
    new: str | None = argument("The later edition."),
    from_run: int | None = flag("--from-run NUMBER", "The run of the earlier kept edition."),
    since: datetime | None = flag(
        "--since DATE", "Compare from the edition that was current on this day.", formats=DAY
    ),
    to_run: int | None = flag(
        "--to-run NUMBER", "The run of the later kept edition. Defaults to the latest."
    ),
    output: Path | None = flag("--output FILE.gpkg", "List every changed row here."),
    as_json: bool = False,
) -> None:
    """Say which rows were added, removed, moved and edited. It gives no verdict, and records nothing."""
    names_a_run = any((from_run, since, to_run))
    if old and new and not (names_a_run or given.keys() & {"dataset", "ledger", "config"}):
        found = _of_sources(given, old, new, output)
        runs = dict[str, int]()
    elif not old and bool(from_run) != bool(since):
        found, runs = _of_kept(given, from_run, since, to_run, output)
    else:
        raise ConfigError("name OLD and NEW, or else --dataset with either --from-run or --since")
    if output:
        from spatial_health.outputs import changes_file

        changes_file.write(output.expanduser(), found)
    only = {"columns_removed": found.columns_removed, "columns_added": found.columns_added}
    renamed = {then: now for now, then in found.renamed_columns.items()}
    if as_json:
        more = {"columns_renamed": renamed, "key": found.key, **runs}
        print(json.dumps({"changes": found.counts.model_dump(), **only, **more}))
        return
    lines = [str(found.counts)]
    if runs:
        by = f", with rows paired by {found.key}" if found.key else ""
        lines += [f"  from run {runs['from_run']} to run {runs['to_run']}{by}"]
    lines += [f"  {then} is now called {now}" for then, now in renamed.items()]
    lines += [f"  {name} differs in {plural(n, 'row')}" for name, n in found.counts.columns.items()]
    for which, own in zip(("old", "new"), only.values(), strict=True):
        lines += [f"  only the {which} edition has the column {name}" for name in own]
    say(*lines)


def _clear(output: Path | None, options: Options) -> None:
    if output:
        require_harmless({"--output": (output, OUTPUT_FILES["changes"])}, options)
        remove(output.expanduser())


def _of_sources(given: Given, old: str, new: str, output: Path | None) -> "Changes":
    from spatial_health.diff import listing

    names = ("reference_table", "table") if "dsn" in given else ("reference", "path")
    options = Options.of(given | dict(zip(names, (old, new), strict=True)))
    require_complete(options, has_data=False)
    _clear(output, options)
    with opened(options) as inputs:
        return listing.diff(inputs)


def _of_kept(
    given: Given,
    from_run: int | None,
    since: datetime | None,
    to_run: int | None,
    output: Path | None,
) -> "tuple[Changes, dict[str, int]]":
    from spatial_health.compare.changes import Changes, can_be_paired
    from spatial_health.diff.past_editions import past_of

    options = config.for_ledger(given)
    _clear(output, options)
    with past_of(options, given.get("layer")) as past:
        if since:
            earlier = past.on(since.date(), later := past.of_run(to_run))
        else:
            later = past.of_run(to_run, (earlier := past.of_run(from_run)).part)
        old, new = past.kept.load(earlier), past.kept.load(later)
    if key := given.get("id_column"):
        new = new.keyed_by(key)
    if not can_be_paired(old, new):
        raise ConfigError("those two editions cannot be compared row by row")
    found = Changes(old, new, options.ignore_columns)
    return found, {"from_run": earlier.run_id, "to_run": later.run_id}
