"""Who makes a decision on the command line, and why."""

import getpass
import sys
from contextlib import suppress
from datetime import UTC, datetime

from spatial_health.cli.flags import flag
from spatial_health.model.errors import ConfigError
from spatial_health.model.report import Decision

BY = flag("--by NAME", "Who decided: your login unless set.")
REASON = flag("--reason TEXT", "The reason. In a terminal, you are prompted if it is left out.")


def login_name() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None


def decision(reason: str | None, by: str | None) -> Decision:
    if reason is None and sys.stdin and sys.stdin.isatty():
        with suppress(EOFError):
            reason = input("Reason: ")
    if not (reason := (reason or "").strip()):
        raise ConfigError("a decision needs a --reason in your own words, which the ledger keeps")
    login = login_name()
    if not (who := (by or "").strip() or login):
        raise ConfigError("say who decides, with --by")
    return Decision(by=who, login=login, reason=reason, at=datetime.now(UTC))


def described(kind: str, decision: Decision) -> str:
    login = f" (login {decision.login})" if decision.login not in (None, decision.by) else ""
    return f"{kind} by {decision.by}{login}: {decision.reason}"
