import sys
from contextlib import contextmanager, suppress

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.servers import free_port, running, wait_for


def get(url, **query):
    """None while nothing listens."""
    with suppress(httpx.TransportError):
        return httpx.get(url, params=query, trust_env=False, timeout=20)


class Samples:
    def __init__(self, text):
        self.text = text
        self.all = [
            sample for family in text_string_to_metric_families(text) for sample in family.samples
        ]

    def __call__(self, name, **labels):
        """The values of the series that have these labels."""
        return [s.value for s in self.all if s.name == name and s.labels.items() >= labels.items()]


@contextmanager
def exporter(folder, *arguments):
    port = free_port()
    command = [sys.executable, "-m", "spatial_health", "exporter", "--port", port, *arguments]
    with running(command, folder / "exporter.log"):
        wait_for(lambda: get(f"http://127.0.0.1:{port}/metrics"), what="the exporter")

        def scrape():
            return Samples(get(f"http://127.0.0.1:{port}/metrics").text)

        scrape.port = port
        yield scrape
