"""Sends messages through Apprise. A receiver's URL is a secret, and goes nowhere but to Apprise."""

import hashlib
import logging
import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from spatial_health.model.errors import ConfigError
from spatial_health.outputs.messages import Message
from spatial_health.sources.reading import missing_extra

NOTIFY_VARIABLE = "SPATIAL_HEALTH_NOTIFY"
PATIENCE_SECONDS = 4.0
"""How long a receiver may take over one message. Nor is another begun after this time."""

_handling_url = ContextVar("handling_url", default=False)
# These write a URL, or the path with its token, into their records.
for _name in ("apprise", "urllib3.connectionpool", "urllib3.connection", "urllib3.util.retry"):
    logging.getLogger(_name).addFilter(lambda _record: not _handling_url.get())


@dataclass(frozen=True)
class Receiver:
    url: str = field(repr=False)
    label: str = field(compare=False)
    """What messages call it."""

    @property
    def key(self) -> str:
        """What the ledger calls it. The hash is slow, since the URL may have a weak password."""
        return _slow_hash(self.url)


def receivers_of(urls: Sequence[str]) -> list[Receiver]:
    """Those of the `notify` option, or else of the environment variable."""
    found = []
    for number, url in enumerate(
        dict.fromkeys(urls or os.environ.get(NOTIFY_VARIABLE, "").split()), 1
    ):
        with _unlogged():
            service = _service(url)
        if service is None:
            raise ConfigError(
                f"URL {number} of {'notify' if urls else NOTIFY_VARIABLE} is not one that Apprise "
                "knows: write one such as slack://..., workflows://..., mailtos://... or, for a "
                "webhook, jsons://HOST/PATH"
            )
        found.append(Receiver(url, f"receiver {number} ({service.service_name})"))
    return found


def is_receiver(url: str) -> bool:
    """Without Apprise, none is."""
    with _unlogged(), suppress(ConfigError):
        return _service(url) is not None
    return False


def send(mail: Mapping[Receiver, Sequence[Message]]) -> dict[Receiver, int]:
    """How many of its messages each one took. They go in order, and to all receivers at once."""
    taken, start = dict.fromkeys(mail, 0), time.monotonic()
    begun = dict.fromkeys(mail, start)

    def deliver(receiver: Receiver) -> None:
        with _unlogged(), suppress(Exception):
            for message in mail[receiver]:
                begun[receiver] = time.monotonic()
                if begun[receiver] > start + PATIENCE_SECONDS or not _sent(receiver.url, message):
                    return
                taken[receiver] += 1

    # Daemons, so that a receiver which never answers does not keep the process alive.
    threads = {each: threading.Thread(target=deliver, args=[each], daemon=True) for each in mail}
    for thread in threads.values():
        thread.start()
    for receiver, thread in threads.items():
        while (
            thread.is_alive()
            and (left := begun[receiver] + PATIENCE_SECONDS - time.monotonic()) > 0
        ):
            thread.join(left)
    return dict(taken)


def _sent(url: str, message: Message) -> bool:
    import apprise

    # A new service for each message, since one that is used again sleeps for seconds in between.
    sender = apprise.Apprise(_service(url))
    tone, plain = getattr(apprise.NotifyType, message.tone.upper()), apprise.NotifyFormat.TEXT
    return bool(sender.notify(message.body, message.title, tone, plain))


def _service(url: str) -> Any:
    try:
        import apprise
    except ModuleNotFoundError as error:
        raise missing_extra("notify", error, "notify") from None
    name = "spatial-health"
    asset = apprise.AppriseAsset(app_id=name, app_desc=name, image_url_mask="", async_mode=False)
    with suppress(Exception):  # its text may quote the URL
        return apprise.Apprise.instantiate(url, asset=asset)


@cache
def _slow_hash(url: str) -> str:
    return hashlib.scrypt(
        os.fsencode(url), salt=b"spatial-health", n=2**14, r=8, p=1, dklen=8
    ).hex()


@contextmanager
def _unlogged() -> Iterator[None]:
    token = _handling_url.set(True)
    try:
        yield
    finally:
        _handling_url.reset(token)
