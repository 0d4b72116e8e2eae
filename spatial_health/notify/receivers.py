"""Sends messages through Apprise. A receiver's URL is a secret, and goes nowhere but to Apprise."""

import hashlib
import logging
import math
import os
import threading
import time
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from spatial_health.model.errors import ConfigError
from spatial_health.notify.messages import Message
from spatial_health.sources.reading import missing_extra

NOTIFY_VARIABLE = "SPATIAL_HEALTH_NOTIFY"
PATIENCE_SECONDS = 3.0
"""A receiver is slow once its failures have taken this long."""
_RETRY_READ_SECONDS = 15.0
# Apprise times each read, which a server can draw out. The ledger's claims last longer than these.
_LAST_START_SECONDS, _DEADLINE_SECONDS = 30.0, 90.0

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


@dataclass
class Sent:
    taken: list[bool | None]
    """For each message, whether the receiver took it. None if it was not tried."""
    lost_seconds: float = 0

    @property
    def is_slow(self) -> bool:
        return self.lost_seconds >= PATIENCE_SECONDS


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


def send(
    mail: Mapping[Receiver, Sequence[Message]], retries: Container[tuple[Receiver, int]] = ()
) -> dict[Receiver, Sent]:
    """To all receivers at once, and to each in order. A message that fails holds up no other.

    `retries` are the positions of those that have failed before. A slow receiver is spared them.
    """
    start, sent = time.monotonic(), {each: Sent([None] * len(mail[each])) for each in mail}

    def deliver(receiver: Receiver) -> None:
        own = sent[receiver]
        for position, message in enumerate(mail[receiver]):
            begun, is_retry = time.monotonic(), (receiver, position) in retries
            if begun > start + _LAST_START_SECONDS or (is_retry and own.is_slow):
                continue
            own.taken[position] = False
            with _unlogged(), suppress(Exception):
                own.taken[position] = _sent(receiver.url, message, is_retry)
            if not own.taken[position]:
                own.lost_seconds += time.monotonic() - begun

    # Daemons, so that a receiver which never answers does not keep the process alive.
    threads = {each: threading.Thread(target=deliver, args=[each], daemon=True) for each in mail}
    for thread in threads.values():
        thread.start()
    for receiver, thread in threads.items():
        thread.join(start + _DEADLINE_SECONDS - time.monotonic())
        if thread.is_alive():
            sent[receiver] = Sent([*sent[receiver].taken], math.inf)
    return sent


def _sent(url: str, message: Message, is_retry: bool) -> bool:
    import apprise

    # A new service for each message, since one that is used again sleeps for seconds in between.
    sender = apprise.Apprise(service := _service(url))
    if is_retry:  # or a receiver that answers late would get this message with every run
        service.socket_read_timeout = max(service.socket_read_timeout, _RETRY_READ_SECONDS)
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
