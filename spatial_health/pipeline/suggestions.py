"""What a diagnosis needs to know of a run in order to suggest commands for it."""

from spatial_health.common.quoting import release_command, shell
from spatial_health.config.options import as_list
from spatial_health.pipeline.inputs import Inputs, dataset_name

_REPEATED_FLAGS = (
    "dataset config layer table batch_id batch_column geometry_column x_column y_column srid assume_srid "
    "reference_layer reference_table reference_where reference_geometry_column"
)


def recheck(inputs: Inputs, *more: str) -> str | None:
    """The command for the same check with further flags. It leaves out connection strings."""
    options = inputs.options
    if inputs.caller.data is not None or inputs.caller.origin or inputs.caller.reference_origin:
        return None
    words = ["spatial-health", "check", *as_list(options.path or ())]
    words += [
        word for path in as_list(options.reference or ())[:1] for word in ("--reference", path)
    ]
    for name in _REPEATED_FLAGS.split():
        if name in options.model_fields_set and (value := getattr(options, name)) is not None:
            words += ["--" + name.replace("_", "-"), str(value)]
    return shell([*words, *more])


def accept(inputs: Inputs) -> str | None:
    """The command that lets a batch through although its extent has changed."""
    if not (inputs.options.ledger or inputs.caller.connect_ledger):
        return recheck(inputs, "--on-breach", "extent=warn", "--on-breach", "volume=warn")
    return release_command(
        dataset_name(inputs.options, inputs.caller.data),
        inputs.options.batch or inputs.batch.identity,
    )
