import re
from collections import Counter
from pathlib import Path

import pyogrio
import pytest
import shapely

from spatial_health import check
from tests.support import files
from tests.support.geometries import BAD, BOWTIE, SLIGHT_BOWTIE, SOUND, parcels

SPIKE = "SRID=25832;POLYGON((500000 5700000,500010 5700000,500020 5700000,500010 5700000,500010 5700010,500000 5700000))"
MENDABLE = [SLIGHT_BOWTIE, SPIKE, BAD["unclosed"][0]]


@pytest.fixture
def repair(cli, db):
    return lambda *arguments: cli("repair", "--dsn", db.dsn, *arguments)


def contents(db):
    return sorted(
        db.execute("SELECT ingestion_batch_id, ST_AsEWKB(geom::geometry) FROM t").fetchall(),
        key=repr,
    )


def repair_id(outcome):
    return re.search(r"--undo (\S+)", outcome.out)[1]


@pytest.mark.parametrize(
    "change", ["", "ALTER TABLE t DROP id"], ids=["primary key", "twin rows without a key"]
)
def test_a_repair_needs_apply_makes_the_batch_pass_and_can_be_undone(db, repair, change):
    db.load("t", [*parcels(3), *MENDABLE, SPIKE])
    db.load("t", [SPIKE], batch="other")
    db.execute(change or "SELECT")
    original = contents(db)
    assert "Would repair 4 rows" in repair("--table", "t", "--batch-id", "b1").out
    assert (contents(db), db.value("SELECT to_regnamespace('spatial_health')")) == (original, None)

    done = repair("--table", "t", "--batch-id", "b1", "--apply")
    assert done.code == 0
    assert [db.check(table="t", batch_id=batch).verdict for batch in ("b1", "other")] == [
        "pass",
        "skip",
    ]
    assert "Repaired 0 rows" in repair("--table", "t", "--batch-id", "b1", "--apply").out
    assert "Would restore 4 rows" in repair("--undo", repair_id(done)).out
    assert contents(db) != original
    repair("--undo", repair_id(done), "--apply")
    assert contents(db) == original
    assert repair("--undo", repair_id(done), "--apply").code == 2


def test_rows_that_would_not_fit_or_would_change_too_much_are_left_and_listed(db, repair):
    db.load(
        "t",
        [SPIKE, SLIGHT_BOWTIE, None, BAD["short_ring"][0]],
        column_type="geometry(Polygon, 25832)",
    )
    out = repair("--table", "t", "--apply").out
    assert "Repaired 1 row" in out
    assert "2 (self-intersection): it would become a MULTIPOLYGON" in out
    assert "3 (missing)" in out
    assert "4 (too few points): the repair would leave it empty" in out

    db.load("loose", [BOWTIE])
    assert "its area would change by 100.0%" in repair("--table", "loose", "--apply").out
    repair("--table", "loose", "--apply", "--max-area-change", "1")
    assert db.check(table="loose").verdict == "pass"


def test_a_repair_is_one_transaction(db, repair):
    db.load("t", MENDABLE)
    db.execute("ALTER TABLE t ADD CHECK (id <> 3 OR ST_NPoints(geom) = 4)")
    original = contents(db)
    assert repair("--table", "t", "--apply").code == 3
    assert (contents(db), db.value("SELECT to_regclass('spatial_health.repair_backups')")) == (
        original,
        None,
    )


def test_an_undo_leaves_a_row_that_was_edited_since(db, repair):
    db.load("t", [SPIKE, SPIKE])
    done = repair("--table", "t", "--apply")
    db.execute("UPDATE t SET geom = ST_Translate(geom, 1, 1) WHERE id = 2")
    for restored in ("1 row", "0 rows"):
        undone = repair("--undo", repair_id(done), "--apply")
        assert (undone.code, f"Restored {restored} of t. Left 1 row" in undone.out) == (1, True)
    assert db.value("SELECT count(*) FROM spatial_health.repair_backups") == 1


def add_trigger(db, when, body):
    db.execute(
        f"CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; END $$;"
        f"CREATE {when} FOR EACH ROW WHEN (OLD.id = 2 AND pg_trigger_depth() = 0) EXECUTE FUNCTION meddle()"
    )


PUT_BACK = "UPDATE t SET geom = OLD.geom WHERE id = 2; RETURN NULL"
VETOES = {
    "skips": ("TRIGGER meddle BEFORE UPDATE ON t", "RETURN NULL"),
    "keeps the old": ("TRIGGER meddle BEFORE UPDATE ON t", "RETURN OLD"),
    "puts back": ("TRIGGER meddle AFTER UPDATE ON t", PUT_BACK),
    "puts back late": ("CONSTRAINT TRIGGER meddle AFTER UPDATE ON t INITIALLY DEFERRED", PUT_BACK),
}


@pytest.mark.parametrize("veto", ["skips", "keeps the old"])
def test_a_row_that_a_trigger_vetoes_is_not_called_repaired(db, repair, veto):
    db.load("t", [SPIKE, SPIKE])
    add_trigger(db, *VETOES[veto])
    out = repair("--table", "t", "--apply").out
    assert "Repaired 1 row" in out
    assert "2 (self-intersection): a trigger or a policy refused" in out
    assert db.value("SELECT count(*) FROM spatial_health.repair_backups") == 1


@pytest.mark.parametrize("veto", ["puts back", "puts back late"])
def test_a_repair_that_a_trigger_undoes_is_rolled_back(db, repair, veto):
    db.load("t", [SPIKE, SPIKE])
    add_trigger(db, *VETOES[veto])
    done = repair("--table", "t", "--apply")
    assert (done.code, "triggers" in done.err, db.check(table="t").profile.bad_rows) == (2, True, 2)


@pytest.mark.parametrize("veto", VETOES)
def test_an_undo_that_a_trigger_vetoes_says_so_and_keeps_the_original(db, repair, veto):
    db.load("t", [SPIKE, SPIKE])
    original, undo = (
        contents(db),
        ("--undo", repair_id(repair("--table", "t", "--apply")), "--apply"),
    )
    add_trigger(db, *VETOES[veto])
    undone = repair(*undo)
    assert (undone.code, "Restored 1 row of t. A trigger" in undone.out) == (1, True)
    db.execute("DROP TRIGGER meddle ON t")
    assert (repair(*undo).code, contents(db)) == (0, original)


ON_THE_SPHERE = [
    "POLYGON((179 0,-179 0,-179 1,178 2,179 0))",
    "POLYGON((170 0,-170 5,-170 0,170 5,170 0))",
    "POLYGON((0 0,9 9,9 0,0 9,0 0))",
    "POLYGON((0 0,0.1 0,0.2 0,0.1 0,0.1 0.1,0 0))",
]


@pytest.mark.parametrize(
    ("column_type", "rows"),
    [
        ("geometry", [*SOUND.values(), *(row for row, _ in BAD.values())] * 30),
        ("geography", ON_THE_SPHERE),
    ],
    ids=["geometry", "geography"],
)
def test_every_row_that_the_check_counts_is_repaired_or_listed(db, repair, column_type, rows):
    db.load("t", rows, column_type=column_type)
    bad = db.check(table="t").profile.bad_rows
    out = repair("--table", "t", "--apply", "--max-area-change", 1).out
    listed = Counter(re.findall(r"^  \d+ \((.+?)\):", out, re.M))
    assert listed == db.check(table="t").profile.faults
    assert 0 < int(re.search(r"Repaired (\d+)", out)[1]) == bad - listed.total()


@pytest.fixture(params=["table", "file"])
def repaired(request, cli):
    """Repairs one geometry, and gives what was printed and what the geometry then is."""

    def in_table(text):
        db = request.getfixturevalue("db")
        db.load("t", [text])
        out = cli("repair", "--dsn", db.dsn, "--table", "t", "--apply").out
        return out, shapely.from_wkb(db.value("SELECT ST_AsBinary(geom) FROM t"))

    def in_file(text):
        out = cli("repair", files.write(Path("a.gpkg"), [text])).out
        return out, pyogrio.read_dataframe("a_repaired.gpkg").geometry[0]

    return in_table if request.param == "table" else in_file


def test_a_geometry_that_a_geopackage_cannot_take_is_said_to_be_missing_from_the_copy(cli):
    out = cli("repair", files.write_csv(Path("a.csv"), [SPIKE, "POLYGON((1 2,"])).out
    assert "2 (unparseable): it has no usable coordinates; the copy has no geometry for it" in out


def test_the_overlap_of_two_parts_stays_covered(repaired):
    parts = [shapely.box(0, 0, 10, 10), shapely.box(9, 9, 20, 20)]
    _, geometry = repaired(shapely.MultiPolygon(parts).wkt)
    assert (geometry.geom_type, geometry.equals(shapely.union(*parts))) == ("MultiPolygon", True)


FLOOR = "((0 0 0,9 0 0,9 9 0,0 0 0))"


@pytest.mark.parametrize(
    "text",
    [
        f"MULTIPOLYGON Z ({FLOOR},((0 0 0,9 0 0,9 0 5,0 0 5,0 0 0)))",
        f"MULTIPOLYGON Z ({FLOOR},((8 1 3,8.5 1 3,8.5 2 3,8 1 3)))",
        "MULTILINESTRING Z ((0 0 0,9 0 0),(9 0 0,9 0 5))",
        f"GEOMETRYCOLLECTION Z (POLYGON Z {FLOOR},LINESTRING Z (9 0 0,9 0 5))",
    ],
    ids=["wall", "upper floor", "riser", "collection"],
)
def test_a_geometry_that_would_lose_a_part_in_3d_is_left(repaired, text):
    out, geometry = repaired(text)
    assert ("would lose heights" in out, geometry.wkt) == (True, shapely.from_wkt(text).wkt)


def test_partitions_geography_and_multi_columns(db, repair):
    db.execute(
        "CREATE TABLE t (ingestion_batch_id text, geom geography(MultiPolygon)) PARTITION BY LIST (ingestion_batch_id);"
        "CREATE TABLE t1 PARTITION OF t FOR VALUES IN ('a'); CREATE TABLE t2 PARTITION OF t DEFAULT"
    )
    db.execute(
        "INSERT INTO t SELECT unnest(ARRAY['a', 'b']), ST_Multi(ST_Transform(%s::geometry, 4326))",
        [SLIGHT_BOWTIE],
    )
    repair("--table", "t", "--batch-id", "a", "--apply")
    assert [db.check(table="t", batch_id=batch).verdict for batch in "ab"] == ["pass", "skip"]


@pytest.mark.parametrize(
    "suffix", [".gpkg", ".shp", ".geojson", ".geojsonl", ".parquet", ".fgb", ".csv"]
)
def test_a_file_is_repaired_into_a_new_one_with_its_attributes(cli, suffix):
    rows, path = [*parcels(2), SLIGHT_BOWTIE], Path(f"a{suffix}")
    if suffix == ".csv":
        files.frame(rows).to_csv(path, index=False)
    else:
        files.write(path, rows, **({"SPATIAL_INDEX": "NO"} if suffix == ".fgb" else {}))
    original = path.read_bytes()
    assert "Repaired 1 row" in cli("repair", path, "--assume-srid", 25832).out
    assert (check("a_repaired.gpkg").verdict, path.read_bytes()) == ("pass", original)
    copy = pyogrio.read_dataframe("a_repaired.gpkg")
    assert dict(zip(copy["name"], copy.geom_type, strict=True)) == {
        "Grünstraße 0": "Polygon",
        "Grünstraße 1": "Polygon",
        "Grünstraße 2": "MultiPolygon",
    }
    assert cli("repair", path, "--assume-srid", 25832).code == 2  # it never overwrites


def test_a_file_and_a_table_are_repaired_alike(cli, db, repair):
    rows = [*MENDABLE, BOWTIE, None, BAD["short_ring"][0], BAD["nan_in_line"][0]]
    db.load("t", rows)
    files.write_csv(Path("a.csv"), rows)
    assert repair("--table", "t").code == 0  # a plan leaves nothing
    in_file, in_table = cli("repair", "a.csv"), repair("--table", "t", "--apply")
    assert in_file.out.splitlines()[1:-1] == in_table.out.splitlines()[1:-1]
    assert (in_file.code, in_table.code) == (1, 1)
    assert check("a_repaired.gpkg").profile.faults == db.check(table="t").profile.faults


@pytest.mark.parametrize("suffix", [".geojson", ".csv", ".gpkg"])
def test_a_repaired_file_keeps_its_heights(cli, suffix):
    rows = [re.sub(r"(\d)([,)])", r"\1 7\2", row) for row in (*parcels(1), SPIKE)]
    (files.write_csv if suffix == ".csv" else files.write)(Path(f"a{suffix}"), rows)
    cli("repair", f"a{suffix}")
    heights = pyogrio.read_dataframe("a_repaired.gpkg").get_coordinates(include_z=True)["z"]
    assert set(heights) == {7}


def test_a_domain_s_geometry_type_is_kept(db, repair):
    db.execute("CREATE DOMAIN area AS geometry(Polygon, 25832); CREATE DOMAIN lot AS area")
    db.load("t", [SPIKE, SLIGHT_BOWTIE], column_type="lot")
    out = repair("--table", "t", "--apply").out
    assert "Repaired 1 row" in out
    assert "2 (self-intersection): it would become a MULTIPOLYGON" in out
