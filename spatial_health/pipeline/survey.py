"""Reads a layer or a delivery, and proposes its dataset's settings."""

from contextlib import suppress

from spatial_health.config.options import Options
from spatial_health.pipeline import candidates, delivery_report, link_proposals, links, proposals
from spatial_health.pipeline.inputs import Caller, Inputs
from spatial_health.pipeline.layers import Layers
from spatial_health.pipeline.proposals import Proposal
from spatial_health.sources.formats import is_layer
from spatial_health.sources.reading import SeveralLayers


def propose(options: Options, caller: Caller, *, for_links: bool) -> Proposal:
    """With `for_links`, its profile has what is needed to find links to other tables."""
    if names := candidates.layers_by_file(options, caller):
        options = options.model_copy(update={"layers": dict.fromkeys(names, Options())})
    with Inputs(options, caller) as inputs:
        if options.layer or not (options.path or options.schema):
            return proposals.of_layer(inputs, for_links=for_links)
        if not (layers := Layers(inputs)).are_several():
            with suppress(SeveralLayers):  # most formats show their layers only once they are read
                return proposals.of_layer(inputs, for_links=False)
        return _of_delivery(layers)


def _of_delivery(layers: Layers) -> Proposal:
    opened = layers.open()
    found = {name: proposals.of_layer(own, for_links=True) for name, own in opened.items()}
    nameable = {name: own for name, own in found.items() if is_layer(name)}
    sides = {
        name: links.Layer(name, opened[name].batch, own.profile) for name, own in found.items()
    }
    for name, references in link_proposals.add_references(nameable).items():
        for link in references:
            link_proposals.add_enclosure(found[name], link, sides, name)
    for own in found.values():
        for option in ("table", *layers.options.model_fields_set):
            own.settings.pop(option, None)
        if not own.profile.features:  # or to name it would be to ask for rows
            own.settings["thresholds"] = {"min_features": 0}
    whole = delivery_report.profile_of({name: own.profile for name, own in found.items()})
    return Proposal({"layers": {name: own.settings for name, own in found.items()}}, whole)
