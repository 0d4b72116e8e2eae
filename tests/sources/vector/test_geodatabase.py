"""No layer of a File Geodatabase is passed over because GDAL cannot open it."""

import shutil
from pathlib import Path

import pytest

from spatial_health import check
from tests.support import files
from tests.support.geometries import parcels

TABLE, INDEX = Path("a.gdb/a0000000a.gdbtable"), Path("a.gdb/a0000000a.gdbtablx")


@pytest.fixture(autouse=True)
def _two_layers(_in_own_folder):
    for layer in ("lots", "roads"):
        files.write(Path("a.gdb"), parcels(3), layer=layer)


def compress():
    TABLE.rename(f"{TABLE}.cdf")
    INDEX.unlink()


@pytest.mark.parametrize(
    ("spoil", "code", "cause"), [(compress, 2, "compressed"), (TABLE.unlink, 3, "missing")]
)
@pytest.mark.parametrize("arguments", ["a.gdb", "a.zip", "a.gdb --layer roads"])
def test_a_layer_without_its_table_stops_the_check(cli, spoil, code, cause, arguments):
    spoil()
    shutil.make_archive("a", "zip", ".", "a.gdb")
    done = cli("check", *arguments.split())
    assert done.code == code
    assert all(words in done.err for words in ("layer 'roads'", cause))


def test_it_is_not_taken_for_a_file_of_one_layer_and_the_others_can_be_picked(cli):
    compress()
    assert cli("check", "a.gdb", "--clean-rows", "clean.gpkg").code == 2
    assert check("a.gdb", layer="lots").verdict == "pass"


@pytest.mark.parametrize(("file", "kept"), [(TABLE, 0), (TABLE, 40), (INDEX, 0)])
def test_a_table_that_does_not_open_is_no_empty_layer(file, kept):
    data = file.read_bytes()
    file.write_bytes(data[:kept].ljust(len(data), b"\0"))
    assert "does not open" in check("a.gdb").layers["roads"].check("validity").message
    assert check("a.gdb").verdict == "skip"


def test_an_empty_layer_without_attributes_is_not_damaged():
    files.frame(parcels(1))[["geometry"]].iloc[:0].to_file(
        "a.gdb", layer="planned", driver="OpenFileGDB", geometry_type="Polygon"
    )
    assert check("a.gdb").verdict == "pass"
