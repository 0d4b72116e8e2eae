"""Reads a layer or a delivery, and proposes its dataset's settings."""

from spatial_health.config.options import Options
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.layers import Layers
from spatial_health.inputs.opened import Inputs
from spatial_health.pipeline import delivery_report, linked_layers
from spatial_health.proposals import candidates, of_links
from spatial_health.proposals.of_layer import Proposal, propose_for
from spatial_health.sources.formats import is_layer


def propose(options: Options, caller: Caller, *, for_links: bool) -> Proposal:
    """With `for_links`, its profile has what is needed to find links to other tables."""
    if names := candidates.layers_by_file(options, caller):
        options = options.model_copy(update={"layers": dict.fromkeys(names, Options())})
    with Inputs(options, caller) as inputs:
        if (layers := Layers(inputs)).are_several():
            return _of_delivery(layers)
        return propose_for(inputs, for_links=for_links and not options.may_be_delivery)


def _of_delivery(layers: Layers) -> Proposal:
    opened = layers.open()
    found = {name: propose_for(own, for_links=True) for name, own in opened.items()}
    nameable = {name: own for name, own in found.items() if is_layer(name)}
    sides = {
        name: linked_layers.LinkedLayer(name, opened[name].batch, own.profile)
        for name, own in found.items()
    }
    for name, references in of_links.add_references(nameable).items():
        for link in references:
            of_links.add_enclosure(found[name], link, sides, name)
    for own in found.values():
        for option in ("table", *layers.options.model_fields_set):
            own.settings.pop(option, None)
        # A layer that the config names fails if it is empty. Allow that for one that is empty now.
        if not own.profile.features:
            own.settings["thresholds"] = {"min_features": 0}
    whole = delivery_report.profile_of({name: own.profile for name, own in found.items()})
    return Proposal({"layers": {name: own.settings for name, own in found.items()}}, whole)
