"""Records runs that could not check, and sends notifications through an outbox in the ledger.

An error here never changes the outcome of the run.
"""

import logging
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain

from spatial_health.config.options import Options
from spatial_health.config.variables import require_set
from spatial_health.inputs.caller import Caller
from spatial_health.ledger import errors, notices, standing
from spatial_health.ledger.commands import Commands
from spatial_health.ledger.database import Ledger, LedgerUnusable, Transaction
from spatial_health.model.errors import ConfigError, SpatialHealthError, Stopped, problem_in
from spatial_health.model.report import Report
from spatial_health.notify import messages
from spatial_health.notify.messages import Message
from spatial_health.notify.receivers import Receiver, Sent, receivers_of, send

_log = logging.getLogger(__name__)
_LOCK_SECONDS, _LOCK_SECONDS_WHEN_STOPPED = 5, 0.5


@contextmanager
def _never_raising() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _log.warning("spatial-health: could not tell of this run: %s", problem_in(error))


@contextmanager
def telling_of_refusal(options: Options, caller: Caller) -> Iterator[None]:
    """Record and notify errors raised before a run starts, so the dataset does not look healthy."""
    try:
        yield
    except Exception as error:
        try:
            news = News.of(options, caller)
        except ConfigError:  # an invalid notification URL
            news = News(options, caller, ())
        if news and options.dataset:
            news.refusal(options.dataset, error)
        raise


@dataclass(frozen=True)
class News:
    options: Options
    caller: Caller
    receivers: Sequence[Receiver]

    @classmethod
    def of(cls, options: Options, caller: Caller) -> "News | None":
        """Call before the run, so that a bad URL fails at once and not at the first alert.

        None if the run is neither recorded nor announced.
        """
        is_news = options.record and caller.announces
        if not is_news:
            return None
        require_set("notify", *options.notify)
        return cls(options, caller, receivers_of(options.notify))

    @_never_raising()
    def verdict(self, dataset: str, report: Report) -> None:
        if not self.receivers:
            return
        if not report.verdict.holds:
            self._tell(lambda sql: self._queue_recovery(sql, dataset, report), None)
            return
        run_id = report.run_id
        show = (
            Commands(self.options).line("show", dataset, "--run", str(run_id)) if run_id else None
        )
        message = messages.held(self._named(dataset), report, show)
        self._tell(
            lambda sql: self._queue(sql, dataset, notices.of_hold(sql, run_id or 0), message),
            message,
        )

    @_never_raising()
    def error(self, dataset: str, error: Exception) -> None:
        problem = problem_in(error)
        plain = messages.could_not_check(self._named(dataset), problem, None)

        def record(sql: Transaction) -> None:
            errors.save(sql, dataset, self.options, problem)
            if self.receivers:
                command = Commands(self.options).line("status", dataset)
                message = messages.could_not_check(self._named(dataset), problem, command)
                self._queue(sql, dataset, notices.of_errors(sql, dataset), message)

        if isinstance(error, LedgerUnusable) or not self._is_a_dataset(dataset):
            self._send_unrecorded(plain)
        else:
            self._tell(record, plain)

    @_never_raising()
    def refusal(self, dataset: str, error: Exception) -> None:
        """Report invalid options. Their `ledger` may be wrong too, so write only to an existing one."""
        try:
            with self._ledger().reading():
                pass
        except SpatialHealthError:
            self._send_unrecorded(
                messages.could_not_check(self._named(dataset), problem_in(error), None)
            )
        else:
            self.error(dataset, error)

    @_never_raising()
    def stop(self, dataset: str, signal: Stopped) -> None:
        """Record a run that a signal or time limit stopped. Nothing is sent, so that it exits quickly."""
        if self._is_a_dataset(dataset, timeout := _LOCK_SECONDS_WHEN_STOPPED):
            with suppress(SpatialHealthError), self._ledger(timeout).writing() as sql:
                errors.save(sql, dataset, self.options, problem_in(signal))

    def _named(self, dataset: str) -> str:
        return messages.with_owner(dataset, self.options.owner)

    def _ledger(self, timeout: float = _LOCK_SECONDS) -> Ledger:
        return Ledger.at(self.options.ledger, self.caller.connect_ledger, timeout)

    def _is_a_dataset(self, name: str, timeout: float = _LOCK_SECONDS) -> bool:
        """Whether it is named or already known. A mistyped path must not create a dataset."""
        if self.options.dataset:
            return True
        with suppress(SpatialHealthError), self._ledger(timeout).reading() as sql:
            return bool(sql("baseline_datasets", dataset=name))
        return False

    def _queue(self, sql: Transaction, dataset: str, subject: str, message: Message) -> None:
        for receiver in self.receivers:
            notices.add(sql, receiver.key, dataset, subject, message.model_dump_json())

    def _queue_recovery(self, sql: Transaction, dataset: str, report: Report) -> None:
        for receiver in self.receivers:
            subject = notices.of_recovery(sql, receiver.key, dataset)
            if subject and standing.is_flowing(sql, dataset):
                waiting = sql.one("status_quarantined", dataset=dataset).batches
                message = messages.recovered(self._named(dataset), report, waiting)
                notices.add(sql, receiver.key, dataset, subject, message.model_dump_json())

    def _tell(self, queue: Callable[[Transaction], None], without_ledger: Message | None) -> None:
        """Queue the message in the ledger, then send all pending messages for these receivers."""
        try:
            with self._ledger().writing() as sql:
                queue(sql)
                claimed = {each: notices.claim(sql, each.key) for each in self._reachable()}
        except SpatialHealthError:
            self._send_unrecorded(without_ledger)
            return
        if not (claimed := {receiver: own for receiver, own in claimed.items() if own}):
            return
        mail = {r: [Message.model_validate_json(n.message) for n in claimed[r]] for r in claimed}
        retries = {(r, at) for r in claimed for at, n in enumerate(claimed[r]) if n.failed_at}
        results = {
            receiver: list(zip(claimed[receiver], sent.taken, strict=True))
            for receiver, sent in self._send(mail, retries).items()
        }
        for receiver, own in results.items():
            if any(taken is False and notice.is_last_try for notice, taken in own):
                _warn(receiver, " for a week, and gave up a message")
            elif not all(taken for _, taken in own):
                _warn(receiver, "; the next run tries again")
        with suppress(SpatialHealthError), self._ledger().writing() as sql:
            for notice, taken in chain(*results.values()):
                notices.settle(sql, notice, taken)

    def _send_unrecorded(self, message: Message | None) -> None:
        mail = {receiver: [message] for receiver in self._reachable()} if message else {}
        for receiver, sent in self._send(mail).items():
            if not all(sent.taken):
                _warn(receiver, "")

    def _reachable(self) -> list[Receiver]:
        return [each for each in self.receivers if each.key not in self.caller.silent_receivers]

    def _send(
        self,
        mail: Mapping[Receiver, Sequence[Message]],
        retries: Container[tuple[Receiver, int]] = (),
    ) -> dict[Receiver, Sent]:
        sent = send(mail, retries)
        self.caller.silent_receivers.update(each.key for each in sent if sent[each].is_slow)
        return sent


def _warn(receiver: Receiver, then: str) -> None:
    _log.warning("spatial-health: could not notify %s%s", receiver.label, then)
