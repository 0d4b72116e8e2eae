"""Random commands against one ledger, under one oracle.

Grossly damaged data never passes unless a person released that very data.
"""

from collections import Counter
from itertools import count
from pathlib import Path

import shapely
import tomli_w
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from spatial_health import checks
from tests.support.lots import lots, save, shifted, wrecked

LAYER = lots()
GOOD = {"the first": LAYER, "a row fewer": LAYER[1:], "a row moved": LAYER.copy()}
GOOD["a row moved"].loc[:0, "geometry"] = shifted(LAYER[:1], 2).geometry
# Each is as far from the others as from the good ones, so that no release excuses another.
DAMAGED = {
    "wrecked": wrecked(LAYER),
    "wrecked elsewhere": wrecked(LAYER, 0, 50_000),
    "far": shifted(LAYER, -50_000),
    "times 100": LAYER.assign(price=LAYER.price * 100),
    "twisted": LAYER.set_geometry(
        shapely.polygons(
            shapely.get_coordinates(LAYER.geometry).reshape(-1, 5, 2)[:, [0, 2, 1, 3]]
        ),
        crs=LAYER.crs,
    ),
}
DATA = GOOD | DAMAGED

data = st.sampled_from(list(DATA))
names = st.sampled_from(["lots", "lots_v2", "lots (1)", "export", "lots_14.03.2026"])
formats = st.sampled_from(["parquet", "csv", "gpkg", "geojson"])
batch_ids = st.none() | st.sampled_from(["2026-03-01", "2026-03-02", "03-04-2026", "by hand"])
options = st.fixed_dictionaries(
    {},
    optional={
        "id_column": st.just("pin"),
        "load": st.sampled_from(["snapshot", "incremental"]),
        "srid": st.just(25832),
        "clean_rows": st.just("clean.parquet"),
    },
)
# On data that was never held, these would rightly let it pass.
looser_options = st.sampled_from(
    [
        {"on_breach": dict.fromkeys(checks.BUILT_IN, "warn")},
        {"ignore_columns": ["price"]},
        {"thresholds": {"max_invalid_ratio": 1, "max_drift_meters": 1e6, "max_stray_ratio": 1}},
        {"reference": "itself.parquet"},
    ]
)
baseline_changes = st.sampled_from(
    ["reset", "forget", "undo", "seed", "retire", "backtest", "exception"]
)


def test_damaged_data_never_passes_unless_a_person_released_it(gate):
    datasets, seen = count(), Counter()
    stored = {
        (name, suffix): save(layer, f"stored.{suffix}").read_bytes()
        for name, layer in DATA.items()
        for suffix in ("parquet", "csv", "gpkg", "geojson")
    }
    Path("past").mkdir()
    for day, name in enumerate(["a row fewer", "a row moved"], 1):
        Path(f"past/lots_2026-02-0{day}.parquet").write_bytes(stored[name, "parquet"])

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.dataset, self.runs, self.released = f"d{next(datasets)}", {}, set()
            self.held = set()

        def command(self, name, *arguments):
            return gate.cli(name, "--dataset", self.dataset, *arguments)

        def check(self, name, file, suffix, batch_id, options, way=()):
            Path(f"{file}.{suffix}").write_bytes(stored[name, suffix])
            Path("itself.parquet").write_bytes(stored[name, "parquet"])
            own = {"path": f"{file}.{suffix}", "diagnose": False} | options
            Path("spatial-health.toml").write_text(tomli_w.dumps({"datasets": {self.dataset: own}}))
            batch = ["--batch-id", batch_id] if batch_id else []
            which = () if "--all" in way else ("--dataset", self.dataset)
            outcome = gate.cli("check", *which, *way, *batch, "--format", "json")
            assert outcome.code in (0, 99), outcome
            (report,) = outcome.json.get("datasets", [outcome.json])
            if name in DAMAGED:
                assert outcome.code == 99 or name in self.released
            seen[name in DAMAGED, report["verdict"]] += 1
            if report["run_id"]:
                self.runs[report["run_id"]] = name, report["batch_id"] or own["path"]
                self.held |= {name} if outcome.code else set()

        @initialize(suffix=formats, batch_id=batch_ids, options=options, backtest=st.booleans())
        def start(self, suffix, batch_id, options, backtest):
            if backtest:
                Path("spatial-health.toml").unlink(missing_ok=True)
                assert self.command("backtest", "past", "--record").code == 0
                options = options | {"load": "snapshot"}  # A feed would be sending its rows again.
            self.check("the first", "lots", suffix, batch_id, options)

        @rule(
            name=data,
            file=names,
            suffix=formats,
            batch_id=batch_ids,
            options=options,
            way=st.sampled_from([(), (), ("--all",), ("--no-record",)]),
        )
        def send(self, name, file, suffix, batch_id, options, way):
            self.check(name, file, suffix, batch_id, options, way)

        @precondition(lambda self: self.held & DAMAGED.keys())
        @rule(draw=st.data(), file=names, suffix=formats, batch_id=batch_ids, looser=looser_options)
        def send_held_data_with_looser_options(self, draw, file, suffix, batch_id, looser):
            name = draw.draw(st.sampled_from(sorted(self.held & DAMAGED.keys())))
            self.check(name, file, suffix, batch_id, draw.draw(options) | looser)

        @rule(draw=st.data(), how=st.sampled_from(["release", "release --as-exceptions", "reject"]))
        def decide(self, draw, how):
            run_id = draw.draw(st.sampled_from(sorted(self.runs, reverse=True)))
            name, batch_id = self.runs[run_id]
            which = "--batch-id", batch_id, "--run", run_id
            if not self.command(*how.split(), *which, "--reason", "r").code and how != "reject":
                self.released.add(name)

        @rule(draw=st.data(), command=baseline_changes)
        def change_the_baseline(self, draw, command):
            run_id = draw.draw(st.sampled_from(sorted(self.runs)))
            Path("good.parquet").write_bytes(stored["the first", "parquet"])
            if command == "retire":
                Path("spatial-health.toml").unlink(missing_ok=True)
            known = self.command("exceptions", "--format", "json").json["exceptions"]
            arguments = {
                "reset": ["baseline", "--reset", "--reason", "r"],
                "undo": ["baseline", "--undo", draw.draw(st.integers(1, 2)), "--reason", "r"],
                "forget": [
                    "baseline",
                    "--forget",
                    self.runs[run_id][1],
                    "--run",
                    run_id,
                    "--reason",
                    "r",
                ],
                "seed": ["baseline", "--from-reference", "--reference", "good.parquet"],
                "retire": ["retire"],
                "backtest": ["backtest", "past", "--record"],
                "exception": ["exceptions", "--forget", known[0]["id"] if known else 1],
            }
            seen[command] += not self.command(*arguments[command]).code

    examples = 16 if gate.url.startswith("sqlite") else 8
    run_state_machine_as_test(
        Machine, settings=settings(max_examples=examples, stateful_step_count=20)
    )
    # A gate that held everything would satisfy the oracle too.
    assert (seen[False, "pass"] > examples, seen[True, "skip"] > examples) == (True, True), seen
