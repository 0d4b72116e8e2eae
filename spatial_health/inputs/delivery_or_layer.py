"""Decides whether a batch is one layer, or a delivery of several."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from spatial_health.inputs.opened import Inputs
from spatial_health.sources.reading import SeveralLayers

if TYPE_CHECKING:
    from spatial_health.inputs.layers import Layers

_Result = TypeVar("_Result")


def may_be_delivery(inputs: Inputs) -> bool:
    options = inputs.options
    return bool(options.path or options.schema) and not options.layer


def read_layers(
    inputs: Inputs, read: "Callable[[Layers | None], _Result]", *, was_delivery: bool = False
) -> _Result:
    """Call `read` with the delivery's layers, or with None if the batch is one layer.

    GML files and archives reveal their layers only when read. To avoid reading each one twice,
    assume one layer, and call `read` again if the file turns out to have more.
    """
    if not may_be_delivery(inputs):
        return read(None)
    from spatial_health.inputs.layers import Layers

    layers = Layers(inputs)
    if not (was_delivery or layers.are_several()):
        try:
            return read(None)
        except SeveralLayers:
            if not layers.batch.are_several:
                raise
    return read(layers)
