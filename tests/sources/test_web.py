"""Web folders and services, as servers on loopback really answer."""

import gzip
import json
import logging
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from urllib.parse import quote, unquote

import pyproj
import pytest
from deltalake import write_deltalake

from spatial_health import ConfigError, CouldNotCheck, check
from spatial_health.sources import archive
from tests.sources.test_folders import rows
from tests.support import clouds, files
from tests.support.geometries import BOWTIE, parcels

POINTS = b"lon,lat\n9,51\n9,52\n"
HTML = {"Content-Type": "text/html"}
RESET = None


def site(replies, otherwise=(404, b"")):
    """Serves each path's reply, which is a body, or a status and a body and maybe headers."""

    def answer(_, path, __):
        path = unquote(path[1:])
        reply = replies.get(path, replies.get(path.partition("?")[0], otherwise))
        reply = reply(path) if callable(reply) else reply
        return (200, reply) if isinstance(reply, bytes) else reply

    return clouds.http_server(answer)


@contextmanager
def served(reply, path="query?f=data"):
    with site({path: reply}) as url:
        yield f"{url}/{path}"


def index(*links):
    anchors = "".join(f'<a href="{link}">x</a>' for link in links)
    return 200, f"<html>{anchors}</html>".encode(), HTML


def written(name):
    return files.write(Path(name), parcels(2)).read_bytes()


TREE = {
    "in/": index("../", "a.csv", "2026/"),
    "in/a.csv": POINTS,
    "in/2026/": index("../", "03/", "04/"),
    **{f"in/2026/{month}/": index("../", "b.csv") for month in ("03", "04")},
    **{f"in/2026/{month}/b.csv": POINTS for month in ("03", "04")},
    **dict.fromkeys(("login", "login/"), index("/help", "terms.html")),
}


@pytest.mark.parametrize("pattern", ["", "**/*.csv", "*/*/b.csv", "2026/*"])
@pytest.mark.parametrize(
    ("listing", "error"),
    [
        (RESET, CouldNotCheck),
        ((404, b""), CouldNotCheck),
        ((503, b""), CouldNotCheck),
        ((403, b""), ConfigError),
        ((200, b"<html>", {"Content-Length": "999"}), CouldNotCheck),
        ((200, b"<html><title>Maintenance</title></html>", HTML), CouldNotCheck),
        ((200, b'[{"name": "b.csv"}]', {"Content-Type": "application/json"}), CouldNotCheck),
        ((302, b"", {"Location": "/login"}), CouldNotCheck),
        ((302, b"", {"Location": "/login/"}), CouldNotCheck),
    ],
)
def test_a_subfolder_that_cannot_be_listed_stops_the_check(pattern, listing, error):
    with site(TREE | {"in/2026/04/": listing}) as url, pytest.raises(error, match="in/2026/04/"):
        check(f"{url}/in/{pattern}")


def test_a_glob_lists_only_the_folders_that_it_needs():
    with site(TREE | {"in/2026/04/": (403, b"")}) as url:
        assert [check(f"{url}/in/{end}").features for end in ("*.csv", "*/*3/*.csv")] == [2, 2]


def test_an_empty_subfolder_is_no_fault():
    with site(TREE | {"in/2026/04/": index("../")}) as url:
        assert check(f"{url}/in/").features == 4


def test_a_folder_that_has_itself_as_a_subfolder():
    with site({}, index("again/")) as url, pytest.raises(ConfigError, match="past the limit"):
        check(f"{url}/in/")


def test_links_as_index_pages_write_them():
    links = ["./a.csv", "/in/b%20c.csv", "d&amp;e.csv#top", "f.csv?download=1", "deep/g.csv"]
    others = ["a.csv?preview", "?C=N", "#top", "/", "mailto:a@b.test", "http://b.test/in/h.csv"]
    names = ["a.csv", "b c.csv", "d&e.csv", "f.csv?download=1", "deep/g.csv"]
    replies = dict.fromkeys(("in/", "in/index.html"), index(*links, *others))
    replies |= {f"in/{name}": POINTS for name in names}
    with site(replies | {"latest/": (302, b"", {"Location": "/in/index.html"})}) as url:
        found = [check(f"{url}/{end}").features for end in ("in/", "latest/", "in/*", "in/*/*.csv")]
        assert found == [10, 10, 8, 2]
        assert check([f"{url}/in/", f"{url}/in/a.csv"]).features == 10


def test_a_web_folder_is_read_as_the_same_folder_on_disk():
    files.write(Path("in/a b/c.shp"), parcels(2))
    files.write(Path("in/d.gdb"), parcels(3))
    write_deltalake("in/t", rows([BOWTIE] * 9))
    write_deltalake("in/t", rows(parcels(4)), mode="overwrite")
    Path("in/empty").mkdir()
    Path("in/LICENSE").write_text("MIT")
    with clouds.serving(partial(SimpleHTTPRequestHandler, directory=Path.cwd())) as url:
        for source in ("in", f"{url}/in/", f"{url}/in"):
            report = check(source, srid=25832)
            assert (report.verdict, report.features) == ("pass", 9)
            assert "not read as spatial data: LICENSE" in report.warnings


def arcgis(code):
    error = {"code": code, "message": "Unable to complete", "details": ["Ask the admin"]}
    return 200, json.dumps({"error": error}).encode(), {"Content-Type": "text/plain"}


def wfs(status, code, text="Ask the admin"):
    exception = f'<ows:Exception exceptionCode="{code}"><ows:ExceptionText>{text}</ows:ExceptionText></ows:Exception>'
    report = f'<?xml version="1.0"?>\n<ows:ExceptionReport xmlns:ows="http://www.opengis.net/ows">{exception}</ows:ExceptionReport>'
    return status, report.encode(), {"Content-Type": "text/xml"}


@pytest.mark.parametrize("path", ["query?f=data", "a.json"])
@pytest.mark.parametrize(
    ("reply", "code"),
    [
        *((arcgis(code), 3) for code in (429, 500, 502, "503", 504)),
        *((arcgis(code), 2) for code in (400, 403, 498, 499, None)),
        *(((status, b"Ask the admin"), 3) for status in (404, 408, 429, 500, 503)),
        *(((status, b"Ask the admin"), 2) for status in (400, 401, 403, 405, 410, 414)),
        ((502, b"<html><title>Ask the admin</title></html>"), 3),
        (wfs(200, "InvalidParameterValue"), 2),
        (wfs(400, "InvalidParameterValue"), 2),
        (wfs(200, "NoApplicableCode"), 3),
        (wfs(500, "NoApplicableCode"), 3),
    ],
)
def test_an_error_has_its_reason_and_says_whether_a_retry_may_help(cli, path, reply, code):
    with served(reply, path) as url:
        outcome = cli("check", url)
    assert (outcome.code, "Ask the admin" in " ".join(outcome.err.split())) == (code, True)


def test_a_reason_may_name_the_layer_that_was_asked_for():
    reply = wfs(400, "InvalidParameterValue", "There is no type gis:roads")
    with served(reply, "wfs") as url, pytest.raises(ConfigError, match="no type gis:roads"):
        check(f"{url}?SERVICE=WFS&TYPENAMES=gis:roads")


@pytest.mark.parametrize("query", ["token=s3cr3t%2Fa+b&f=json", "s3cr3t"])
@pytest.mark.parametrize("status", [200, 400, 302])
def test_a_reason_stays_text_and_repeats_no_secret(cli, caplog, query, status):
    def echo(path):
        text = f"[red]No[/red]\n\x9b2J {path} {quote(path)} {path.split('?')[1].split('=', 1)[-1]} hunter2"
        *reply, headers = wfs(status, "Bad", text.replace("&", "&amp;"))
        return *reply, headers | {"Location": f"/wfs?{query}"}

    caplog.set_level(logging.DEBUG)
    with served(echo, "wfs") as url:
        outcome = cli("check", url.replace("//", "//me:hunter2@") + f"?{query}")
    assert outcome.code == (3 if status == 302 else 2)
    assert status == 302 or "[red]No[/red] \\x9b2J" in outcome.err
    assert not any(secret in f"{outcome}{caplog.text}" for secret in ("s3cr3t", "hunter2"))


@pytest.mark.parametrize(
    ("name", "media_type"),
    [
        ("a.geojson", "text/plain; charset=utf-8"),
        ("a.geojson", "text/html"),
        ("a.gml", "application/vnd.ogc.gml"),
        ("a.gml", 'text/xml; subtype="gml/3.2"'),
        ("a.kml", "application/xml"),
        ("a.gpkg", "application/octet-stream"),
        ("a.fgb", "application/octet-stream"),
        ("a.parquet", "application/octet-stream"),
    ],
)
@pytest.mark.parametrize("path", ["query?f=data", "items/", "export.php"])
def test_a_reply_without_a_name_is_known_by_its_content(path, name, media_type):
    with served((200, written(name), {"Content-Type": media_type}), path) as url:
        report = check(url)
    assert (report.verdict, report.features) == ("pass", 2)


def test_a_comment_before_the_root_does_not_hide_the_format():
    comment = b"?><!-- see <a href='terms'>the terms</a> -->"
    with served(written("a.kml").replace(b"?>", comment, 1)) as url:
        assert check(url).features == 2


def test_a_zip_and_a_csv_without_a_name():
    files.write(Path("in/a.shp"), parcels(2))
    with zipfile.ZipFile("a.zip", "w") as zipped:
        for part in Path("in").iterdir():
            zipped.write(part)
    for body, kind in ((Path("a.zip").read_bytes(), "application/x-zip"), (POINTS, "text/plain")):
        with served((200, body, {"Content-Type": kind})) as url:
            assert check(url).features == 2


@pytest.mark.parametrize(
    "name", ['filename="a b.csv"', "filename*=UTF-8''S%C3%BCd.csv", 'filename="../../../a.csv"']
)
def test_downloads_that_content_disposition_names_alike_are_all_read(name):
    headers = {"Content-Type": "application/octet-stream"}
    reply = 200, POINTS, headers | {"Content-Disposition": f"attachment; {name}"}
    with site({"get/1": reply, "get/2": reply}) as url:
        assert check([f"{url}/get/1", f"{url}/get/2"]).features == 4


def shapefile():
    files.write(Path("in/a.shp"), parcels(2))
    return {str(part): part.read_bytes() for part in Path("in").iterdir()}


def test_a_download_that_a_redirect_names_has_its_sidecars_there():
    with site(shapefile() | {"latest": (302, b"", {"Location": "/in/a.shp"})}) as url:
        report = check(f"{url}/latest", srid=25832)
    assert (report.verdict, report.features, report.source) == ("pass", 2, f"{url}/latest")


def test_each_part_of_a_shapefile_may_have_its_own_signature():
    replies = {f"{name}?sign={n}": body for n, (name, body) in enumerate(shapefile().items())}
    with site(replies, (403, b"")) as url:
        assert check([f"{url}/{path}" for path in replies], srid=25832).verdict == "pass"


@pytest.mark.parametrize(
    "second",
    [
        (200, b"Too many requests", {"Content-Type": "text/plain"}),
        (200, b"<html>Sign in</html>", HTML),
        (200, b"Busy", {"Content-Disposition": "inline; filename=sorry.txt"}),
        (302, b"", {"Location": "/sorry.html"}),
    ],
)
def test_a_page_of_a_service_never_passes_for_a_document(second):
    replies = {"q?page=1": written("a.geojson"), "q?page=2": second, "sorry.html": index()}
    with site(replies) as url, pytest.raises(ConfigError):
        check([f"{url}/q?page=1", f"{url}/q?page=2"])


@pytest.mark.parametrize(
    "anything",
    [
        lambda path: (200, f"<!DOCTYPE html><p>{hash(path)}".encode(), HTML),
        lambda path: f"There is no /{path} here".encode(),
        b'{"error": {"code": 404}}',
        POINTS,
    ],
)
def test_a_host_that_answers_any_path_has_no_sidecar_but_the_real_ones(anything):
    metres = {"m.csv": b"x,y\n500000,5700000\n", "m.prj": pyproj.CRS(25832).to_wkt().encode()}
    with site({"a.csv": POINTS} | metres | shapefile(), anything) as url:
        for path, srid in (("a.csv", 4326), ("m.csv", 25832), ("in/a.shp", 25832)):
            assert check(f"{url}/{path}", srid=srid).verdict == "pass"
        assert check(f"{url}/m.csv", assume_srid=4326, srid=25832).verdict == "pass"


@pytest.mark.parametrize("name", ["a.csv", "a.prj"])
def test_a_web_page_in_place_of_a_file_may_be_retried(name):
    page = 200, b"<html><title>Back soon</title></html>", HTML
    with (
        site({"a.csv": POINTS, name: page}) as url,
        pytest.raises(CouldNotCheck, match="Back soon"),
    ):
        check(f"{url}/a.csv")


PACKED = {"Content-Encoding": "gzip"}


@pytest.mark.parametrize(
    ("name", "body"),
    [("a.csv", POINTS), ("a.csv.gz", POINTS), ("a.csv.gz", gzip.compress(POINTS, mtime=0))],
    ids=["plain", "named as packed", "packed twice"],
)
def test_content_encoding_is_undone(name, body):
    with served((200, gzip.compress(body), PACKED), name) as url:
        assert check(url).features == 2


def test_content_encoding_has_the_limits_of_an_archive(monkeypatch):
    monkeypatch.setattr(archive, "_ALWAYS_EXPANDED_BYTES", 1 << 20)
    bomb, cut = gzip.compress(bytes(20 << 20)), gzip.compress(POINTS)[:-4]
    for body, error, text in ((bomb, ConfigError, "500-fold"), (cut, CouldNotCheck, "not open")):
        with served((200, body, PACKED), "a.csv") as url, pytest.raises(error, match=text):
            check(url)


def test_another_content_encoding_is_named():
    reply = 200, b"\x0b\x02", {"Content-Encoding": "br"}
    with served(reply, "a.csv") as url, pytest.raises(ConfigError, match="Content-Encoding: br"):
        check(url)


def test_a_gzipped_table_comes_with_its_prj():
    prj = pyproj.CRS(25832).to_wkt().encode()
    with site({"a.csv.gz": gzip.compress(b"x,y\n500000,5700000\n"), "a.prj": prj}) as url:
        assert check(f"{url}/a.csv.gz", assume_srid=4326, srid=25832).verdict == "pass"


def test_the_password_and_the_configured_headers_reach_every_file(monkeypatch):
    import fsspec

    class Guarded(SimpleHTTPRequestHandler):
        def send_head(self):
            if (self.headers["Authorization"], self.headers["X-Key"]) != ("Basic bWU6cHc=", "k"):
                return self.send_error(401)
            return super().send_head()

    monkeypatch.setitem(fsspec.config.conf, "http", {"headers": {"X-Key": "k"}})
    files.write(Path("in/sub/a.shp"), parcels(2))
    with clouds.serving(partial(Guarded, directory=Path.cwd())) as url:
        assert check(url.replace("//", "//me:pw@") + "/in/", srid=25832).verdict == "pass"
