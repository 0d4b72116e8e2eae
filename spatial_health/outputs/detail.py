"""How much a scene may hold."""

from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Detail:
    vertices: int
    """For the batch, and for the reference."""
    near: int
    """Vertices for the neighbours of the offenders."""
    offenders: int
    changed: int
    """Rows that are gone, new, moved or edited."""
    close_ups: int

    def shared_by(self, layers: int) -> "Detail":
        """For each layer of a delivery. All of them together get at most twice what one would."""
        parts = max(1, layers / 2)
        return Detail(**{name: max(1, int(most / parts)) for name, most in asdict(self).items()})


FOR_A_PAGE = Detail(vertices=120_000, near=120_000, offenders=2000, changed=5000, close_ups=6)
FOR_THE_LEDGER = Detail(vertices=4500, near=10_000, offenders=400, changed=1000, close_ups=6)
