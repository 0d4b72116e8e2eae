"""Files in object storage and on the web, from stand-ins on loopback."""

import logging
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pytest

from spatial_health import ConfigError, CouldNotCheck, check
from spatial_health.sources import remote
from tests.support import clouds, files
from tests.support.geometries import BOWTIE, parcels

SIGNATURE = "?X-Signature=s3cr3t%2Fa/b&Expires=1"


@pytest.fixture(autouse=True)
def _leaves_no_copy(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    yield
    assert list(scratch.iterdir()) == []


@pytest.fixture
def delivery():
    files.write(Path("up/new/a.shp"), parcels(3))
    files.write(Path("up/new/day=2/b [1].gpkg"), parcels(4))
    files.write(Path("up/newer/c.gpkg"), [BOWTIE])
    return {str(p.relative_to("up")): p.read_bytes() for p in Path("up").rglob("*.*")}


def web(contents, query=""):
    def answer(_, path, __):
        name = unquote(path.partition("?")[0][1:])
        if not path.endswith(query):
            return 403, b""
        return (200, contents[name]) if name in contents else (404, b"")

    return clouds.http_server(answer)


@contextmanager
def s3(folder, contents):
    with clouds.s3(folder) as client:
        for name, content in (contents | {"new/": b""}).items():
            client.put_object(Bucket="data", Key=name, Body=content)
        yield "s3://data"


@contextmanager
def gcs(folder, contents):
    import fsspec

    with clouds.gcs(folder):
        store = fsspec.filesystem("gs", skip_instance_cache=True)
        for name, content in contents.items():
            store.pipe_file(f"data/{name}", content)
        yield "gs://data"


@contextmanager
def azure(_, contents):
    # With a connection string, the client looks for no other credentials.
    with clouds.azure(contents) as connection, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection)
        yield "abfs://data"


@pytest.mark.parametrize("store", [s3, gcs, azure])
def test_objects_prefixes_and_globs(tmp_path, delivery, store):
    expected = {
        "new/a.shp": 3,
        "new": 7,
        "new/": 7,
        "*/*.shp": 3,
        "new/**/*.gpkg": 4,
        "new/day=2/b [1].gpkg": 4,
    }
    with store(tmp_path, delivery) as bucket:
        for key, features in expected.items():
            report = check(f"{bucket}/{key}", reference=f"{bucket}/{key}", srid=25832)
            assert (report.verdict, report.features) == ("pass", features)
            assert report.source == f"{bucket}/{key}"
        with pytest.raises(CouldNotCheck, match="does not exist"):
            check(f"{bucket}/old/*.shp")


def test_a_signed_url_is_sent_as_it_is_and_never_shown(cli, delivery, caplog):
    caplog.set_level(logging.DEBUG)
    delivery["far.csv"] = b"lon,lat\n51,9\n"
    with web(delivery, SIGNATURE) as url:
        outputs = ["--ledger", "out/runs.db", "--report", "out/report.html", "--format", "json"]
        Path("out").mkdir()
        outcomes = [
            cli(
                "check",
                f"{url}/{name}{SIGNATURE}",
                "--reference",
                f"{url}/new/a.shp{SIGNATURE}",
                *outputs,
            )
            for name in ("new/a.shp", "far.csv", "absent.csv", "a.csv?wrong=s3cr3t#")
        ]
    assert [outcome.code for outcome in outcomes] == [0, 99, 3, 2]
    assert outcomes[0].json["source"] == f"{url}/new/a.shp"
    written = b"".join(path.read_bytes() for path in Path("out").iterdir())
    assert "s3cr3t" not in f"{outcomes}{caplog.text}{written}"


def test_the_pages_of_a_service_have_no_extension_and_differ_only_in_their_query():
    page = b'{"numberMatched": 2, "features": [{"geometry": {"type": "Point", "coordinates": [9, 51]}}]}'
    headers = {"Content-Type": "application/geo+json"}
    with clouds.http_server(lambda *_: (200, page, headers)) as url:
        assert check(f"{url}/items?offset=0").verdict == "skip"
        assert check([f"{url}/items?offset={n}" for n in (0, 1)]).verdict == "pass"


def test_a_web_folder_is_listed_by_its_index_page():
    index = (
        b'<a href="?C=N">sort</a> <a href="../">up</a> <a href="a.csv">a</a> <a href="b.csv">b</a>'
    )
    with web(
        {"in/": index, "in": index, "in/a.csv": b"lon,lat\n9,51\n", "in/b.csv": b"lon,lat\n9,52\n"}
    ) as url:
        assert [check(f"{url}/in/{end}").features for end in ("", "*.csv")] == [2, 2]


@pytest.mark.parametrize("cut", ["a.csv", "a.prj"])
def test_a_cut_download_is_never_judged(cut):
    def answer(_, path, __):
        return 200, b"lon,lat\n9,51\n", {"Content-Length": "99"} if path.endswith(cut) else {}

    with clouds.http_server(answer) as url, pytest.raises(CouldNotCheck, match="cannot fetch"):
        check(f"{url}/a.csv")


def test_an_object_that_arrives_shorter_than_it_is_listed(tmp_path, monkeypatch):
    import fsspec

    store = fsspec.filesystem("file", skip_instance_cache=True)
    Path("a.csv").write_text("lon,lat\n9,51\n9,52\n")
    monkeypatch.setattr(store, "get_file", lambda _, to: Path(to).write_text("lon,lat\n9,51\n"))
    monkeypatch.setattr(remote, "_open", lambda _: (store, str(tmp_path / "a.csv")))
    with pytest.raises(CouldNotCheck, match="13 of the 18 bytes"):
        check("abfs://data@account.dfs.core.windows.net/a.csv")


def test_what_no_retry_can_fetch(monkeypatch):
    with pytest.raises(ConfigError, match="use --dsn"):
        check("postgresql://user:s3cr3t@127.0.0.1/gis")
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(ConfigError, match=r"spatial-health\[remote\]"):
        check("s3://data/a.gpkg")
