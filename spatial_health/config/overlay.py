"""Merges two sets of options: a run's over its dataset's, or a dataset's over the defaults."""

from collections.abc import Mapping
from typing import Any

from spatial_health.config.options import BATCH_OPTIONS, Options
from spatial_health.model.expectations import Expect

# Setting a key discards the inherited options that name the same source another way.
_REPLACES = {
    "path": ("table", "schema"),
    "table": ("path", "schema"),
    "schema": ("path", "table"),
    "reference": ("reference_table", "reference_schema", "reference_where"),
    "reference_table": ("reference", "reference_schema", "reference_layer", "reference_encoding"),
    "reference_schema": ("reference", "reference_table", "reference_layer", "reference_encoding"),
}
_ADD_UP = "columns", "unique", "not_null", "disjoint_from"


def overlay(dataset: Options, given: dict[str, Any], *, has_data: bool = False) -> dict[str, Any]:
    replaced = {key for option in given for key in _REPLACES.get(option, ())}
    replaced |= {*BATCH_OPTIONS} if has_data else set()
    stored = {key: getattr(dataset, key) for key in dataset.model_fields_set - replaced}
    merged = {
        key: {**stored.get(key, {}), **given.get(key, {})} for key in ("thresholds", "on_breach")
    }
    run = Options.of(given)
    merged["expect"] = _both(dataset.expectations, run.expectations)
    if private := [*dataset.private_columns, *run.private_columns]:  # a run can only add to them
        merged["private_columns"] = [*dict.fromkeys(private)]  # type: ignore[assignment]
    if run.layers:
        merged["layers"] = {**dataset.layers} | {
            name: overlay(dataset.layers.get(name, Options()), own.given)
            for name, own in run.layer_options.items()
        }
    rules = {rule.name: rule for rule in [*dataset.row_rules, *run.row_rules]}
    return stored | given | merged | {"rules": list(rules.values())}


def _both(under: Expect, over: Expect) -> dict[str, Any]:
    """Concatenate lists and merge mappings. An empty value clears the inherited one."""
    found = {key: getattr(under, key) for key in under.model_fields_set}
    for key in over.model_fields_set:
        own = getattr(over, key)
        earlier = found.get(key)
        if own and earlier and isinstance(own, Mapping):
            own = {**earlier, **own}
        elif own and earlier and key in _ADD_UP:
            own = [*earlier, *(each for each in own if each not in earlier)]
        found[key] = own
    return found
