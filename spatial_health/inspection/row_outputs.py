"""Writes the offenders file and the offenders table during the second read."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from spatial_health.checks.base import Finding
from spatial_health.checks.marking import MarkedRows
from spatial_health.inputs.opened import Inputs
from spatial_health.model.places import NO_CRS
from spatial_health.model.profile import Profile

Reader = Callable[[MarkedRows], None]


@contextmanager
def to_file(path: Path, batch: Profile, findings: Mapping[str, Finding]) -> Iterator[Reader]:
    from spatial_health.outputs.layers import geopackage
    from spatial_health.outputs.offender_file import OffenderFile

    with geopackage(path.expanduser()) as layers:
        file = OffenderFile(layers, batch.groups[0].crs if batch.groups else NO_CRS)
        yield file.add
        file.add_findings(findings)


@contextmanager
def to_table(inputs: Inputs, dataset: str, findings: Mapping[str, Finding]) -> Iterator[Reader]:
    from spatial_health.outputs.offenders_table import OffendersTable

    options, source = inputs.options, inputs.batch.identity
    table = OffendersTable(str(options.offenders_table))
    yield table.add
    table.add_findings(findings)
    with Inputs(options, inputs.caller, writable=True) as own:
        table.replace(own.session, dataset=dataset, batch_id=options.batch or source, source=source)
