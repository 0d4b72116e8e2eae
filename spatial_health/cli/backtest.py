"""`spatial-health backtest`."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.text import Text

from spatial_health.backtest.replay import Replay, Replayed, require_unused_ledger, start_ledger
from spatial_health.cli.console import reading, say, show
from spatial_health.cli.flags import REPORT, Given, flag, with_options
from spatial_health.cli.outcomes import line, tally
from spatial_health.common.wording import first_few, plural
from spatial_health.config import datasets as config
from spatial_health.config.options import Options, as_list
from spatial_health.config.output_files import PAGE
from spatial_health.config.scopes import Scope
from spatial_health.inputs.output_guard import require_harmless
from spatial_health.model.errors import ConfigError, printable
from spatial_health.pipeline import emit
from spatial_health.pipeline.outcome import worst_of

_RELEASED = "released, since the next edition kept its change: "


@with_options(
    [
        *Options.named(Scope.FILES),
        "id_column",
        "load",
        "ignore_columns",
        "thresholds",
        "on_breach",
        "config",
    ],
    path="Past editions: files, folders or globs, with dates or running numbers in their names.",
    dataset="Replay only this dataset. Without it, each one that has editions there.",
    dsn="The database, if the boundary is a table.",
    ledger="With --record: the ledger to start, if it is not the dataset's.",
)
def command(
    given: Given,
    record: bool = flag("--record", "Start the ledger from the accepted editions."),
    page: str | None = REPORT,
    as_json: bool = False,
) -> int:
    """Replay past editions in order, and print what would have been said of each.

    It exits with 0 whatever the verdicts, unless an edition could not be checked or none was compared.
    """
    from spatial_health.backtest import archive  # lazy: imports numpy

    if not (asked := Options.of(given)).path:
        raise ConfigError("name a folder of past editions, or their files")
    datasets = config.datasets_of(asked)
    found = archive.find(as_list(asked.path), datasets, asked.dataset)
    settings = {name: _options_of(name, given, datasets) for name in found.editions}
    if not page:  # only the page shows causes
        settings = {n: own.model_copy(update={"diagnose": False}) for n, own in settings.items()}
    for name, options in settings.items():
        require_harmless({"report": (page, PAGE)} if page else {}, options)
        if record:
            require_unused_ledger(options, found.editions[name])

    results: dict[str, list[Replayed]] = {}
    with emit.reporting_failure(page), TemporaryDirectory(prefix="spatial-health-") as folder:
        scratch = Path(folder, "backtest.db")
        for name, options in settings.items():
            with reading() as caller:
                results[name] = list(Replay(options, scratch, caller).of(found.editions[name]))
            if not as_json:
                _print(options, results[name])
        replayed = [each for own in results.values() for each in own]
        _require_comparison(replayed)
        for name, options in settings.items() if record else ():
            with reading() as caller:
                start_ledger(options, results[name], caller)
        if page:
            from spatial_health.backtest.page import backtest_page

            emit.write_page(page, backtest_page(results, scratch))

    if as_json:
        # These refer to the temporary ledger.
        cleared = dict.fromkeys(("run_id", "release_command", "reject_command"))
        listed = [own.outcome.to_dict() | cleared | {"released": own.released} for own in replayed]
        print(json.dumps({"editions": listed, "left_out": found.left_out, "recorded": record}))
    else:
        _print_sum(replayed, found.left_out, record=record)
    broken = [each.outcome for each in replayed if not each.outcome.report]
    return worst_of(broken).exit_code if broken else 0


def _options_of(name: str, given: Given, datasets: dict[str, Options]) -> Options:
    if name in datasets or "dataset" in given:
        options = config.resolve(given | {"dataset": name})
        in_tables = name in datasets and (datasets[name].table or datasets[name].schema)
        return _for_files(options) if in_tables and "geometry_column" not in given else options
    options = config.resolve(given)
    return options.model_copy(update={"dataset": options.dataset or name})


def _for_files(options: Options) -> Options:
    """Unset `geometry_column`: files name their geometry differently from the table."""
    layers = {name: _for_files(own) for name, own in options.layer_options.items()}
    own = options.given | {"geometry_column": None} | ({"layers": layers} if layers else {})
    return Options.of(own)


def _require_comparison(replayed: Sequence[Replayed]) -> None:
    """Raise if every edition was a first load, since those passes mean nothing."""
    reports = [each.outcome.report for each in replayed]
    if any(each.accepted for each in replayed) and all(own and own.first_load for own in reports):
        names = first_few([each.edition.name for each in replayed], 3)
        raise ConfigError(
            f"nothing was compared, since no edition has an earlier one of its dataset: {names}. "
            "If they are one dataset, rename them so that only their dates differ"
        )


def _print(options: Options, replayed: Sequence[Replayed]) -> None:
    origin = f"its settings in {options.config}" if options.config else "no settings from a file"
    show(Text(printable(f"{options.dataset}, with {origin}"), style="bold"))
    width = max(len(each.edition.name) for each in replayed)
    for each in replayed:
        show(line(each.outcome, each.edition.name.ljust(width), _RELEASED * each.released))
    print(flush=True)


def _print_sum(replayed: Sequence[Replayed], left_out: Sequence[str], *, record: bool) -> None:
    released = sum(each.released for each in replayed)
    print(
        f"{plural(len(replayed), 'edition')}: {tally(each.outcome for each in replayed)}"
        + (f"; {released:,} held and then released" if released else "")
    )
    if left_out:
        say(f"Skipped files that match none of these datasets: {first_few(left_out)}")
    accepted = plural(sum(each.accepted for each in replayed), "accepted edition")
    if record:
        print(f"The ledger has the {accepted}.")
    else:
        print(f"Nothing was recorded. With --record, the ledger starts from the {accepted}.")
