"""Stand-ins for S3, GCS, Azure, BigQuery and the PVDAQ bucket, all on loopback."""

import json
import socket
import struct
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx

from tests.support.exporter import get
from tests.support.servers import free_port, running, wait_for

PORTS = {name: free_port() for name in ("s3", "gcs", "bigquery", "nothing")}
URLS = {name: f"http://127.0.0.1:{port}" for name, port in PORTS.items()}

VARIABLES = {
    "AWS_ENDPOINT_URL": URLS["s3"],
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "STORAGE_EMULATOR_HOST": URLS["gcs"],
    "BIGQUERY_EMULATOR_HOST": URLS["bigquery"],
    "FSSPEC_GS_TOKEN": "anon",
    "FSSPEC_GCS_TOKEN": "anon",
    "NO_GCE_CHECK": "true",
    "GCE_METADATA_HOST": f"127.0.0.1:{PORTS['nothing']}",
    "GCE_METADATA_IP": f"127.0.0.1:{PORTS['nothing']}",
    "GCSFS_NO_TELEMETRY": "true",
    "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",  # it would ask Google's own gRPC service
}


@contextmanager
def s3(folder):
    """A client of moto, which has the bucket `data`."""
    import boto3

    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", PORTS["s3"]]
    with running(command, folder / "moto.log"):
        wait_for(lambda: get(URLS["s3"]), what="moto")
        client = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=URLS["s3"],
            aws_access_key_id="test",
            aws_secret_access_key="test",
        )
        client.create_bucket(Bucket="data")
        yield client
        client.close()


@contextmanager
def gcs(folder):
    """A function that gives the contents of the emulator's bucket `data`, by name."""
    arguments = [
        "start",
        "--host",
        "127.0.0.1",
        "--port",
        PORTS["gcs"],
        "--in-memory",
        "--default-bucket",
        "data",
    ]
    with running([sys.executable, "-m", "gcp_storage_emulator", *arguments], folder / "gcs.log"):
        wait_for(lambda: get(URLS["gcs"]), what="the GCS emulator")

        def contents():
            items = get(f"{URLS['gcs']}/storage/v1/b/data/o").json().get("items", [])
            return {
                item["name"]: httpx.get(item["mediaLink"], trust_env=False).content
                for item in items
            }

        yield contents


def http_server(answer, port=0):
    """Serves `answer(method, path, body)`, which gives a status, a body and maybe headers. Yields its URL.

    If it gives None, the connection is reset.
    """

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
            if (reply := answer(self.command, self.path, sent)) is None:
                self.connection.setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )
                self.connection.close()
                return
            status, body, *more = reply
            self.send_response_only(status)
            for header in ({"Content-Length": str(len(body))} | dict(*more)).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_POST = do_HEAD = respond

    return serving(Handler, port)


@contextmanager
def serving(handler, port=0):
    with ThreadingHTTPServer(("127.0.0.1", port), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def azure(contents):
    """A connection string to the container `data`, which can only be listed and read."""
    modified = "Thu, 01 Jan 2026 00:00:00 GMT"

    def listing(prefix, delimiter):
        entries = {}
        for name in (name for name in sorted(contents) if name.startswith(prefix)):
            head, deeper, _ = name.removeprefix(prefix).partition(delimiter)
            facts = f"<Content-Length>{len(contents[name])}</Content-Length><Last-Modified>{modified}</Last-Modified><BlobType>BlockBlob</BlobType>"
            entries[head + deeper] = (
                f"<BlobPrefix><Name>{prefix}{head}/</Name></BlobPrefix>"
                if deeper
                else f"<Blob><Name>{name}</Name><Properties>{facts}</Properties></Blob>"
            )
        return f'<EnumerationResults ContainerName="data"><Blobs>{"".join(entries.values())}</Blobs><NextMarker/></EnumerationResults>'

    def answer(method, path, _):
        address = urlsplit(path)
        query, name = dict(parse_qsl(address.query)), unquote(address.path).partition("/data/")[2]
        if "restype" in query:
            body = listing(query.get("prefix", ""), query.get("delimiter", "\0"))
            return 200, body.encode(), {"Content-Type": "application/xml"}
        if name not in contents:
            return 404, b"", {"x-ms-error-code": "BlobNotFound"}
        size = len(contents[name])
        headers = {"x-ms-blob-type": "BlockBlob", "Last-Modified": modified}
        if method == "HEAD":
            return 200, contents[name], headers
        return 206, contents[name], headers | {"Content-Range": f"bytes 0-{size - 1}/{size}"}

    with http_server(answer) as url:
        yield f"DefaultEndpointsProtocol=http;AccountName=test;AccountKey=dGVzdA==;BlobEndpoint={url}/test"


@contextmanager
def bigquery():
    """The tables that were asked for, with their paths. Emulators drop external-table settings."""
    created = []

    def answer(method, path, body):
        if method == "GET":
            return 200, json.dumps(created[0][1]).encode()
        created.append((path.partition("?")[0], json.loads(body)))
        return (
            (200, body) if len(created) == 1 else (409, b'{"error": {"message": "Already Exists"}}')
        )

    with http_server(answer, PORTS["bigquery"]):
        yield created
