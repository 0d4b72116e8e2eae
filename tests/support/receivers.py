"""A webhook and a mail server on loopback."""

import email
import email.policy
import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import StreamRequestHandler, ThreadingTCPServer

TOKEN = "hunter2token"


class _Server(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.address, self.received = f"127.0.0.1:{self.server_address[1]}", []
        self.status, self.answering = 200, threading.Event()
        self.delay, self.refused = 0, None
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()


class Webhook(_Server):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posted = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not self.server.answering.is_set():
                self.server.answering.wait()
                return
            refuses = self.server.refused and self.server.refused in posted["title"]
            if (status := 400 if refuses else self.server.status) == 200:
                self.server.received.append(posted)
            time.sleep(self.server.delay)
            with suppress(ConnectionError):
                self.send_response(status)
                self.end_headers()
                self.wfile.write(b"ok")

        def log_message(self, *_):
            pass

    @property
    def url(self):
        return f"json://{self.address}/{TOKEN}"

    def news(self):
        """The titles that have come since the last call."""
        titles = [each["title"].removeprefix("spatial-health: ") for each in self.received]
        self.last = self.received[-1]["message"] if titles else None
        self.received.clear()
        return titles


class Mailbox(_Server):
    class Handler(StreamRequestHandler):
        def handle(self):
            time.sleep(self.server.delay)
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    mail = b"".join(iter(self.rfile.readline, b".\r\n"))
                    self.server.received.append(
                        email.message_from_bytes(mail, policy=email.policy.default)
                    )
                self.wfile.write(b"250 ok\r\n")

    @property
    def url(self):
        return f"mailto://{self.address}?from=gate@example.test&to=gis@example.test&mode=insecure&smtp=127.0.0.1"
