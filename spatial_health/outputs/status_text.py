"""The wording of a dataset's status, shared by the terminal, the page and the digest."""

from collections.abc import Sequence
from datetime import UTC, datetime

from spatial_health.common.wording import duration, first_few, plural
from spatial_health.model.standing import DatasetStanding


def state(standing: DatasetStanding) -> str:
    return standing.state.replace("_", " ")


def since(standing: DatasetStanding) -> str:
    return f"{standing.since:%Y-%m-%d %H:%M}" if standing.since else ""


def remarks(standing: DatasetStanding) -> str:
    """Notes on overdue, missing and waiting batches, followed by the reason for the state."""
    said = []
    if standing.overdue and standing.last_verdict_at and standing.expected_interval:
        silence = (datetime.now(UTC) - standing.last_verdict_at).total_seconds()
        limit = duration(standing.expected_interval)
        said.append(f"overdue: no verdict for {duration(silence)} (limit {limit})")
    if missing := standing.missing_dates:
        said.append(f"no batch for {first_few([str(day) for day in reversed(missing)], 3)}")
    if standing.unchanged_since:
        said.append(f"the same data since {standing.unchanged_since}, far longer than usual")
    if failed := standing.failed_batches:
        said.append(f"failed, and not passed since: {first_few(failed, 3)}")
    if standing.quarantined > (standing.state == "quarantined"):
        said.append(f"batches in quarantine: {standing.quarantined:,}")
    return "; ".join(filter(None, [*said, standing.why]))


def summary(standings: Sequence[DatasetStanding]) -> str:
    count = sum(s.needs_a_person for s in standings)
    datasets = plural(len(standings), "dataset")
    if not count:
        return f"{datasets}, and none needs attention"
    return f"{count:,} of {datasets} {'needs' if count == 1 else 'need'} attention"
