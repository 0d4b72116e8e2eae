"""Files in object storage and on the web, from stand-ins on loopback."""

import gzip
import logging
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from spatial_health import ConfigError, CouldNotCheck, check
from spatial_health.sources import stores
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
        "new/?.shp": 3,
        "ne?/day=?/*.gpkg": 4,
        "new/*": 7,
        "new/day=2/b [1].gpkg": 4,
    }
    with store(tmp_path, delivery) as bucket:
        for key, features in expected.items():
            report = check(f"{bucket}/{key}", reference=f"{bucket}/{key}", srid=25832)
            assert (report.verdict, report.features) == ("pass", features)
            assert report.source == f"{bucket}/{key}"
        with pytest.raises(CouldNotCheck, match="does not exist"):
            check(f"{bucket}/old/*.shp")


POINTS = b"lon,lat\n9,51\n9,52\n"


def test_what_hadoop_and_content_encoding_leave_on_s3(tmp_path, delivery):
    with clouds.s3(tmp_path) as client:
        for name, content in (delivery | {"t/a.csv": POINTS, "t/a.csv.gz": POINTS}).items():
            packed = gzip.compress(content)
            client.put_object(Bucket="data", Key=name, Body=packed, ContentEncoding="gzip")
        client.put_object(Bucket="data", Key="new/day=2_$folder$", Body=b"")
        for key, features in {"new": 7, "new/*": 7, "new/a.shp": 3, "t": 4}.items():
            report = check(f"s3://data/{key}")
            assert (report.verdict, report.features) == ("pass", features)


def test_a_client_may_undo_content_encoding_itself(tmp_path, monkeypatch):
    from fsspec.implementations.local import LocalFileSystem

    class Unpacking(LocalFileSystem):
        def info(self, path):
            return super().info(path) | {"contentEncoding": "gzip"}

        def get_file(self, key, target):
            Path(target).write_bytes(gzip.decompress(Path(key).read_bytes()))

    Path("a.csv.gz").write_bytes(gzip.compress(POINTS))
    monkeypatch.setattr(stores, "open_plainly", lambda _: (Unpacking(), str(tmp_path / "a.csv.gz")))
    assert check("gs://data/a.csv.gz").features == 2


@pytest.mark.parametrize(
    ("status", "code", "error"),
    [
        (403, "AccessDenied", ConfigError),
        (400, "InvalidRequest", ConfigError),
        (409, "OperationAborted", CouldNotCheck),
    ],
)
def test_a_prefix_that_cannot_be_listed_stops_a_glob(monkeypatch, status, code, error):
    listings = {
        "in/": "".join(f"<CommonPrefixes><Prefix>in/{n}/</Prefix></CommonPrefixes>" for n in "ab"),
        "in/a/": f"<Contents><Key>in/a/1.csv</Key><Size>{len(POINTS)}</Size></Contents>",
    }

    def answer(_, path, __):
        prefix = dict(parse_qsl(urlsplit(path).query)).get("prefix")
        if prefix == "in/b/":
            return status, f"<Error><Code>{code}</Code><Message>Not now</Message></Error>".encode()
        if prefix is not None:
            return 200, f"<ListBucketResult>{listings.get(prefix, '')}</ListBucketResult>".encode()
        return (200, POINTS) if path.endswith("1.csv") else (404, b"")

    with clouds.http_server(answer) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        assert check("s3://data/in/a*/*.csv").features == 2
        with pytest.raises(error, match="Not now"):
            check("s3://data/in/*/*.csv")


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
    monkeypatch.setattr(stores, "open_plainly", lambda _: (store, str(tmp_path / "a.csv")))
    with pytest.raises(CouldNotCheck, match="13 of the 18 bytes"):
        check("abfs://data@account.dfs.core.windows.net/a.csv")


def test_what_no_retry_can_fetch(monkeypatch):
    with pytest.raises(ConfigError, match="use --dsn"):
        check("postgresql://user:s3cr3t@127.0.0.1/gis")
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(ConfigError, match=r"spatial-health\[remote\]"):
        check("s3://data/a.gpkg")
