"""Names and keys as ogr2ogr and ArcGIS leave them."""

import numpy as np
import pyogrio
import pytest

import spatial_health
from tests.support.county import changed, county, held_by, load, offenders, write

GOOD = county()


@pytest.mark.parametrize("name", ["Tax-Parcels", "tax_parcels_2026-03-01"])
def test_a_layer_is_known_by_its_laundered_or_dated_name(files, name):
    rules = {"owners": {"expect": {"references": {"pin": f"{name}.pin"}}}}
    owners = {"owners": GOOD["owners"]}
    before = {"Tax Parcels": GOOD["parcels"], **owners}
    now = {"tax_parcels_2026-03-08": GOOD["parcels"], **owners}
    report = files.check(now, before, layers=rules)
    assert (report.verdict, report.changes.unchanged) == ("pass", 344)


def test_layers_with_almost_one_name_each_keep_their_own_baseline(files):
    delivered = {"old roads": GOOD["roads"], "old_roads": GOOD["owners"]}
    reports = [files.check(delivered, ledger="runs.db", batch_id=n) for n in "12"]
    assert (reports[1].verdict, reports[1].changes.unchanged) == ("pass", 212)


@pytest.mark.parametrize("kind", ["gpkg", "schema"])
def test_a_link_to_a_fid_or_a_serial_key_is_learned(shared_db, kind):
    def stored(name, layers):
        if kind == "schema":
            schema = load(shared_db, layers)
            shared_db.execute(
                f"CREATE SEQUENCE {schema}.lots; "
                f"ALTER TABLE {schema}.parcels ALTER lot SET DEFAULT nextval('{schema}.lots')"
            )
            return schema
        path = write(f"{name}.gpkg", {"owners": layers["owners"]})
        pyogrio.write_dataframe(layers["parcels"], path, "parcels", layer_options={"FID": "lot"})
        return path

    good = {
        "parcels": GOOD["parcels"].assign(lot=np.arange(144) + 1),
        "owners": GOOD["owners"].drop(columns="pin").assign(lot=np.arange(200) % 144 + 1),
    }
    now, before = stored("now", changed(good, "owners", 3, lot=145)), stored("before", good)
    if kind == "schema":
        report = shared_db.check(schema=now, reference_schema=before, id_column="deed")
    else:
        report = spatial_health.check(path=now, reference=before, id_column="deed")
    assert offenders(report) == {("owners", "D3", "lot is not in parcels.lot")}


def test_columns_that_agree_by_chance_are_not_linked(files):
    with_gaps, few = [*range(1, 101), *range(5000, 5044)], [None] * 10
    # By column: the buildings' values, the roads', and that of the last road in the next edition.
    columns = {
        "OBJECTID_1": (with_gaps, [*range(1, 12), 90], 101),
        "number": (with_gaps, range(1, 13), 101),
        "version": (range(1, 145), [1] * 12, 0),
        "remark": (["new", "razed", *[None] * 142], ["new", "razed", *few], "closed"),
    }
    before = {
        name: GOOD[name].assign(**{column: own[side] for column, own in columns.items()})
        for side, name in enumerate(("buildings", "roads"))
    }
    now = changed(before, "roads", 11, **{column: own[2] for column, own in columns.items()})
    assert held_by(files.check(now, before)) == {}


def test_a_layer_that_is_checked_alone_is_linked_to_the_one_beside_it(shared_db):
    layers = {"parcels": GOOD["parcels"][1:], "addresses": GOOD["addresses"]}
    table = f"{load(shared_db, layers)}.addresses"
    path = write("county.gpkg", {"gis.Parcels": layers["parcels"], "addresses": GOOD["addresses"]})
    for report in (
        shared_db.check(table=table, expect={"within_layer": "parcels"}),
        spatial_health.check(path=path, layer="addresses", expect={"within_layer": "gis.Parcels"}),
    ):
        assert sum(report.check("links").counts.values()) == 1
