"""Records runs that could not check, and sends notifications through an outbox in the ledger.

An error here never changes the outcome of the run.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from spatial_health.config.options import Options
from spatial_health.config.variables import require_set
from spatial_health.inputs.caller import Caller
from spatial_health.ledger import errors, notices, standing
from spatial_health.ledger.commands import Commands
from spatial_health.ledger.database import Ledger, LedgerUnusable
from spatial_health.ledger.notices import Notice
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.errors import ConfigError, SpatialHealthError, Stopped, problem_in
from spatial_health.model.report import Report
from spatial_health.notify import messages
from spatial_health.notify.messages import Message
from spatial_health.notify.receivers import Receiver, receivers_of, send

_log = logging.getLogger(__name__)
_LOCK_SECONDS, _LOCK_SECONDS_WHEN_STOPPED = 5, 0.5


@contextmanager
def _never_raising() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _log.warning("spatial-health: could not tell of this run: %s", problem_in(error))


@contextmanager
def reporting_refusal(options: Options, caller: Caller) -> Iterator[None]:
    """Record and notify errors raised before a run starts, so the dataset does not look healthy."""
    try:
        yield
    except Exception as error:
        try:
            notifier = Notifier.of(options, caller)
        except ConfigError:  # an invalid notification URL
            notifier = Notifier(options, caller, ())
        if notifier and options.dataset:
            notifier.error(options.dataset, error, is_refusal=True)
        raise


@dataclass(frozen=True)
class Notifier:
    options: Options
    caller: Caller
    receivers: Sequence[Receiver]

    @classmethod
    def of(cls, options: Options, caller: Caller) -> "Notifier | None":
        """Call before the run, so that a bad URL fails at once and not at the first alert.

        None if the run is neither recorded nor announced.
        """
        if not (options.record and caller.announces):
            return None
        require_set("notify", *options.notify)
        return cls(options, caller, receivers_of(options.notify))

    @_never_raising()
    def verdict(self, dataset: str, report: Report) -> None:
        if not self.receivers:
            return
        if not report.verdict.holds:
            self._notify(lambda sql: self._queue_recovery(sql, dataset, report), None)
            return
        run_id = report.run_id or 0
        show = (
            Commands(self.options).line("show", dataset, "--run", str(run_id)) if run_id else None
        )
        held = messages.held(self._named(dataset), report, show)
        self._notify(
            lambda sql: self._queue(sql, dataset, notices.of_hold(sql, run_id), held), held
        )

    @_never_raising()
    def error(self, dataset: str, error: Exception, *, is_refusal: bool = False) -> None:
        """Record the error and notify. With `is_refusal`, create no ledger: its path may be wrong."""
        problem = problem_in(error)
        plain = messages.could_not_check(self._named(dataset), problem, None)

        def record(sql: Transaction) -> None:
            errors.save(sql, dataset, self.options, problem)
            if self.receivers:
                command = Commands(self.options).line("status", dataset)
                message = messages.could_not_check(self._named(dataset), problem, command)
                self._queue(sql, dataset, notices.of_errors(sql, dataset), message)

        if isinstance(error, LedgerUnusable) or not self._may_record(dataset, is_refusal):
            self._send(self._unrecorded(plain))
        else:
            self._notify(record, plain)

    @_never_raising()
    def stop(self, dataset: str, signal: Stopped) -> None:
        """Record a run that a signal or time limit stopped. Nothing is sent, so that it exits quickly."""
        if self._may_record(dataset, timeout=_LOCK_SECONDS_WHEN_STOPPED):
            with (
                suppress(SpatialHealthError),
                self._ledger(_LOCK_SECONDS_WHEN_STOPPED).writing() as sql,
            ):
                errors.save(sql, dataset, self.options, problem_in(signal))

    def _named(self, dataset: str) -> str:
        return messages.with_owner(dataset, self.options.owner)

    def _ledger(self, timeout: float = _LOCK_SECONDS) -> Ledger:
        return Ledger.at(self.options.ledger, self.caller.connect_ledger, timeout)

    def _may_record(
        self, name: str, needs_ledger: bool = False, timeout: float = _LOCK_SECONDS
    ) -> bool:
        """Whether the dataset is named or already known. A mistyped path must not create one."""
        with suppress(SpatialHealthError):
            if self.options.dataset:
                return not needs_ledger or self._ledger(timeout).exists()
            with self._ledger(timeout).reading() as sql:
                return bool(sql("baseline_datasets", dataset=name))
        return False

    def _queue(self, sql: Transaction, dataset: str, subject: str, message: Message) -> None:
        for receiver in self.receivers:
            notices.add(sql, receiver.key, dataset, subject, message.model_dump_json())

    def _queue_recovery(self, sql: Transaction, dataset: str, report: Report) -> None:
        for receiver in self.receivers:
            subject = notices.of_recovery(sql, receiver.key, dataset)
            if subject and standing.is_healthy(sql, dataset):
                waiting = sql.one("status_quarantined", dataset=dataset).batches
                message = messages.recovered(self._named(dataset), report, waiting)
                notices.add(sql, receiver.key, dataset, subject, message.model_dump_json())

    def _notify(self, queue: Callable[[Transaction], None], without_ledger: Message | None) -> None:
        """Queue the message in the ledger, then send all pending messages for these receivers."""
        try:
            with self._ledger().writing() as sql:
                queue(sql)
                outbox = {each: notices.claim(sql, each.key) for each in self._reachable()}
        except SpatialHealthError:
            self._send(self._unrecorded(without_ledger))
            return
        if attempts := self._send(outbox):
            with suppress(SpatialHealthError), self._ledger().writing() as sql:
                for notice, taken in attempts:
                    notices.settle(sql, notice, taken)

    def _unrecorded(self, message: Message | None) -> dict[Receiver, list[Notice]]:
        own = [Notice(None, message.model_dump_json(), None)] if message else []
        return dict.fromkeys(self._reachable(), own)

    def _reachable(self) -> list[Receiver]:
        return [each for each in self.receivers if each.key not in self.caller.silent_receivers]

    def _send(
        self, outbox: Mapping[Receiver, Sequence[Notice]]
    ) -> list[tuple[Notice, bool | None]]:
        """Return each notice, and whether it was delivered."""
        mail = {r: [Message.model_validate_json(n.message) for n in outbox[r]] for r in outbox}
        retries = {(r, at) for r in outbox for at, n in enumerate(outbox[r]) if n.failed_at}
        attempts = []
        for receiver, sent in send(mail, retries).items():
            attempts += (own := [*zip(outbox[receiver], sent.taken, strict=True)])
            if sent.is_slow:
                self.caller.silent_receivers.add(receiver.key)
            if not all(sent.taken):
                then = "; the next run tries again" if own[0][0].id else ""
                if any(taken is False and notice.is_last_try for notice, taken in own):
                    then = " for a week, and gave up a message"
                _log.warning("spatial-health: could not notify %s%s", receiver.label, then)
        return attempts
