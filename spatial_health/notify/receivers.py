"""Sends messages through Apprise. Receiver URLs are secrets, and are never logged or stored."""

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
"""A receiver counts as slow once its failed sends have taken this long in total."""
_RETRY_READ_SECONDS = 15.0
# Overall deadlines, since Apprise's timeout is per read. Claims in the ledger outlast both.
_LAST_START_SECONDS, _DEADLINE_SECONDS = 30.0, 90.0

_handling_url = ContextVar("handling_url", default=False)
# These loggers would leak the URL or its token.
for _name in ("apprise", "urllib3.connectionpool", "urllib3.connection", "urllib3.util.retry"):
    logging.getLogger(_name).addFilter(lambda _record: not _handling_url.get())


@dataclass(frozen=True)
class Receiver:
    url: str = field(repr=False)
    label: str = field(compare=False)
    """Its name in messages."""

    @property
    def key(self) -> str:
        """Its id in the ledger: a slow hash, since the URL may contain a weak password."""
        return _slow_hash(self.url)


@dataclass
class Sent:
    taken: list[bool | None]
    """For each message, whether it was delivered. None if it was not attempted."""
    lost_seconds: float = 0

    @property
    def is_slow(self) -> bool:
        return self.lost_seconds >= PATIENCE_SECONDS


def receivers_of(urls: Sequence[str]) -> list[Receiver]:
    """The receivers for `urls`, or else for the environment variable."""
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
    """Whether Apprise recognizes the URL. False if Apprise is not installed."""
    with _unlogged(), suppress(ConfigError):
        return _service(url) is not None
    return False


def send(
    mail: Mapping[Receiver, Sequence[Message]], retries: Container[tuple[Receiver, int]] = ()
) -> dict[Receiver, Sent]:
    """Send to the receivers in parallel, and to each in order. A failure blocks no other message.

    `retries` are the (receiver, index) pairs that failed before. A slow receiver skips them.
    """
    start = time.monotonic()
    sent = {each: Sent([None] * len(mail[each])) for each in mail}

    def deliver(receiver: Receiver) -> None:
        own = sent[receiver]
        for position, message in enumerate(mail[receiver]):
            begun = time.monotonic()
            is_retry = (receiver, position) in retries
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

    # A new service per message, because a reused one throttles for seconds between messages.
    sender = apprise.Apprise(service := _service(url))
    if is_retry:  # wait longer, or a slow receiver gets a duplicate on every run
        service.socket_read_timeout = max(service.socket_read_timeout, _RETRY_READ_SECONDS)
    tone = getattr(apprise.NotifyType, message.tone.upper())
    plain = apprise.NotifyFormat.TEXT
    return bool(sender.notify(message.body, message.title, tone, plain))


def _service(url: str) -> Any:
    try:
        import apprise
    except ModuleNotFoundError as error:
        raise missing_extra("notify", error, "notify") from None
    name = "spatial-health"
    asset = apprise.AppriseAsset(app_id=name, app_desc=name, image_url_mask="", async_mode=False)
    with suppress(Exception):  # the error may quote the URL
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
