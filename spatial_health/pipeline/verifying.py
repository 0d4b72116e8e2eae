"""Verifies that a source's data is accepted, by hashing it and looking it up in the ledger."""

from contextlib import AbstractContextManager
from dataclasses import replace

from spatial_health import checks
from spatial_health.config.completeness import require_complete
from spatial_health.config.options import Options
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.layers import Layers
from spatial_health.inputs.opened import Inputs
from spatial_health.ledger import acceptance, baselines
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.transaction import Transaction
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
            dataset = baselines.dataset_among(sql, names)
            was_delivery = options.may_be_delivery and baselines.has_deliveries(sql, dataset)
        layers = Layers(inputs)
        profile = (
            _of_delivery(layers) if was_delivery or layers.are_several() else _of_layer(inputs)
        )
        if profile.damage:
            raise CouldNotCheck(f"the data is truncated or corrupt: {profile.damage[0]}")
        inputs.require_unchanged()
        with _reading(options, caller) as sql:  # read last, to see the latest decision
            return acceptance.of_data(sql, dataset, options.batch, profile)


def _reading(options: Options, caller: Caller) -> AbstractContextManager[Transaction]:
    if caller.connection and not options.ledger:
        return Ledger.beside_the_data(caller.connection)
    return replace(Ledger.at(options.ledger), untouched=True).reading()


def _of_layer(inputs: Inputs) -> Profile:
    if (options := inputs.options).load != "changes":
        return _measured(inputs, Request((COUNTS, CHECKSUM), parses=False))
    from spatial_health.pipeline.change_loads import measured_changes

    request = checks.request(options.id_column, {}, compares=True)
    measures = (*request.measures, CHECKSUM)
    private = options.private_columns
    return measured_changes(inputs, replace(request, measures=measures, private=private))


def _of_delivery(layers: Layers) -> Profile:
    request = Request((COUNTS, FAULTS, PLACES, CHECKSUM))
    profiles = {name: _measured(own, request) for name, own in layers.open().items()}
    return delivery_report.profile_of(profiles).merge(layers.batch.remarks)


def _measured(inputs: Inputs, request: Request) -> Profile:
    # `compares` makes the scan detect loader-generated columns, as the recorded run did.
    return inputs.measure(inputs.batch, replace(request, compares=True))
