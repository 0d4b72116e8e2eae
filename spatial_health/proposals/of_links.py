"""Proposes the foreign keys and containment rules that hold between layers, as expectations."""

from collections.abc import Mapping

from spatial_health.checks.defaults import Limits
from spatial_health.links import learned
from spatial_health.model.links import Link
from spatial_health.pipeline import linked_layers
from spatial_health.proposals.of_layer import Proposal, dimension

_POLYGONS = 2


def add_references(layers: Mapping[str, Proposal]) -> dict[str, list[Link]]:
    """Add foreign keys to the proposals, and return them. `layers` uses the names that rules do."""
    holding = learned.holding({name: own.profile for name, own in layers.items()})
    dimensions = {name: dimension(own.profile) for name, own in layers.items()}
    added = {}
    for name, found in holding.items():
        # If two layers share a key, the lower dimension refers to the higher: address to parcel.
        own_key = layers[name].key
        chosen = {
            link.column: link
            for link in sorted(found, key=lambda link: dimensions[link.other])
            if link.column != own_key or dimensions[name] < dimensions[link.other]
            if "." not in f"{link.other_column}"  # a rule could not name that column
        }
        if chosen:
            targets = {c: f"{link.other}.{link.other_column}" for c, link in chosen.items()}
            layers[name].settings["expect"] = {"references": targets}
        added[name] = list(chosen.values())
    return added


def add_enclosure(
    own: Proposal, link: Link, sides: Mapping[str, linked_layers.LinkedLayer], name: str
) -> None:
    """Propose `within_by` if every row lies inside the polygon that its foreign key refers to."""
    ours, theirs = sides[name], sides[link.other]
    within = Link(
        kind="within", other=link.other, column=link.column, other_column=link.other_column
    )
    if dimension(theirs.profile) != _POLYGONS or linked_layers.why_untested(ours, theirs, within):
        return
    tolerance = Limits.model_validate({}).link_tolerance_meters
    if not linked_layers.evaluate(ours, theirs, within, tolerance).found.count:
        own.settings.setdefault("expect", {}).setdefault("within_by", link.column)
