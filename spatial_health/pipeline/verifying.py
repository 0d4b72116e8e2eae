"""Verifies that a source's data is accepted, by hashing it and looking it up in the ledger."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from spatial_health import checks
from spatial_health.config.completeness import require_complete
from spatial_health.config.options import Options
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.delivery_or_layer import read_layers
from spatial_health.inputs.layers import Layers
from spatial_health.inputs.opened import Inputs
from spatial_health.ledger import acceptance
from spatial_health.ledger.database import Ledger, Transaction
from spatial_health.measures.base import Request
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.faults import FAULTS
from spatial_health.measures.places import PLACES
from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.model.profile import Profile
from spatial_health.model.verification import Verification
from spatial_health.pipeline import delivery_report


def verify(options: Options, caller: Caller) -> Verification:
    require_complete(options, has_data=caller.data is not None)
    if caller.connection and (options.path or caller.data is not None):
        raise ConfigError("connection is for a table or a schema")
    # The reference does not affect the data's hash.
    unused = dict.fromkeys(("reference", "reference_table", "reference_schema"))
    with Inputs(options.model_copy(update=unused), caller) as inputs:
        _ = caller.connection and inputs.session  # must come first in the transaction
        names = inputs.dataset_names()
        with _reading(options, caller) as sql:
            dataset = next((n for n in names if sql("baseline_datasets", dataset=n)), names[0])
            was_delivery = acceptance.has_deliveries(sql, dataset)
        profile = read_layers(inputs, partial(_hashed, inputs), was_delivery=was_delivery)
        if profile.damage:
            raise CouldNotCheck(f"the data is truncated or corrupt: {profile.damage[0]}")
        inputs.require_unchanged()
        with _reading(options, caller) as sql:  # read last, to see the latest decision
            return acceptance.of_data(sql, dataset, options.batch, profile)


@contextmanager
def _reading(options: Options, caller: Caller) -> Iterator[Transaction]:
    if caller.connection and not options.ledger:
        reading = Ledger.beside_the_data(caller.connection)
    else:
        reading = replace(Ledger.at(options.ledger), untouched=True).reading()
    with reading as sql:
        yield sql


def _hashed(inputs: Inputs, layers: Layers | None) -> Profile:
    if layers is None and inputs.options.load == "changes":
        from spatial_health.pipeline.change_loads import measured_changes

        options = inputs.options
        request = checks.request(options.id_column, {}, compares=True)
        measures, private = (*request.measures, CHECKSUM), options.private_columns
        return measured_changes(inputs, replace(request, measures=measures, private=private))
    if layers is None:
        return _measured(inputs, Request((COUNTS, CHECKSUM), parses=False))
    request = Request((COUNTS, FAULTS, PLACES, CHECKSUM))
    profiles = {name: _measured(own, request) for name, own in layers.open().items()}
    return delivery_report.profile_of(profiles).merge(layers.batch.remarks)


def _measured(inputs: Inputs, request: Request) -> Profile:
    # `compares` makes the scan detect loader-generated columns, as the recorded run did.
    return inputs.measure(inputs.batch, replace(request, compares=True))
