"""A webhook that prints each alert: `python alert_log.py HOST PORT`. It stands in for a pager."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Webhook(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(204)
        self.end_headers()

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        for alert in message["alerts"]:
            line = {"receiver": message["receiver"], "status": alert["status"]}
            print(json.dumps(line | alert["labels"] | alert["annotations"]), flush=True)
        self.do_GET()


HTTPServer((sys.argv[1], int(sys.argv[2])), Webhook).serve_forever()
