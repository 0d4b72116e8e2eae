"""The `layers` check: is a layer of a delivery missing or emptied?"""

from collections.abc import Collection, Mapping

from spatial_health.checks.base import Finding, count_of
from spatial_health.common.names import find_layer
from spatial_health.common.wording import first_few, plural
from spatial_health.model.errors import closest
from spatial_health.model.profile import Profile
from spatial_health.model.report import Verdict

LAYERS = "layers"
"""The check's name. It is not in `installed()`, since it judges a whole delivery, not a layer."""


def _due(earlier: Mapping[str, int], named: Collection[str]) -> dict[str, int | None]:
    return {name: None for name in named if not find_layer(name, list(earlier))} | dict(earlier)


def missing(whole: Profile, earlier: Mapping[str, int], named: Collection[str]) -> tuple[str, ...]:
    return tuple(n for n in _due(earlier, named) if not find_layer(n, list(whole.rows_by_layer)))


def evaluate(
    whole: Profile,
    earlier: Mapping[str, int],
    named: Collection[str],
    may_be_empty: Collection[str],
) -> Finding:
    """`earlier` maps each layer to its earlier row count. `named` are the layers in the options."""
    now = whole.rows_by_layer
    due = _due(earlier, named)
    new = [name for name in now if not find_layer(name, list(due))]
    faults, gone = {}, 0
    for name, rows in due.items():
        before = "which the options name" if rows is None else f"which had {plural(rows, 'row')}"
        if (own := find_layer(name, list(now))) is None:
            hint = f" (is it {like!r} now?)" if (like := closest(name, new)) else ""
            faults[name] = f"layer {name!r}, {before}, is missing{hint}"
            gone = gone + 1
        elif rows != 0 and not now[own] and own not in may_be_empty:
            faults[name] = f"layer {name!r}, {before}, is empty"
    counts = {"missing": gone, "emptied": len(faults) - gone}
    is_empty = not whole.features and (not now or bool(now.keys() - {*may_be_empty}))
    said = [*faults.values(), *whole.damage] or (["no layer has any rows"] if is_empty else [])
    fine = plural(len(now), "layer") + ("; none is missing or emptied" if due else "")
    unknown = [name for name in new if not (now[name] or name in may_be_empty or earlier)]
    return Finding(
        first_few(said, between="; ")
        or fine + (f"; new: {first_few(new)}" if (earlier and new) else ""),
        [count_of(f"{kind}_layer", count) for kind, count in counts.items()],
        warnings=[f"no rows in {first_few(unknown)}, and nothing shows whether that is usual"]
        if unknown and not is_empty
        else [],
        breached=bool(said),
        verdict=Verdict.FAIL if is_empty else Verdict.SKIP,
        at_least=Verdict.SKIP if whole.damage else Verdict.WARN,
        next_step="Ask the supplier for the whole delivery. If a layer is gone for good, release it, "
        "and take the layer out of the options.",
    )
