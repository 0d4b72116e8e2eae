"""What the ledger knows of one layer before it is judged: its baseline, and its exceptions."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from spatial_health.compare.area import Outline
from spatial_health.ledger.entry import Entry
from spatial_health.ledger.series import Series
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile


@dataclass
class History:
    entry: Entry
    series: Series
    uses_baseline: bool
    may_be_new: bool = False
    """Whether it may lack a history in a dataset that has one, as a delivery's new layer does."""

    def frame(self) -> Crs | None:
        """The CRS in which the layer will be compared, if the baseline decides that."""
        if not self.uses_baseline:
            return None
        with self.entry.baseline(self.series) as baseline:
            if latest := baseline.sql.one("baseline_accepted", **vars(self.series), limit=1):
                return Outline.model_validate_json(latest.outline).crs
            return baseline.seed.profile.frame if baseline.seed else None

    def expected(self) -> list[Profile]:
        """The accepted batches that a snapshot will most likely be compared with."""
        with self.entry.baseline(self.series) as baseline:
            found = [*filter(None, [*baseline.history()[: self.uses_baseline], baseline.anchor()])]
            for past in found:
                baseline.fetch(past)
        return [past.profile for past in found]

    @cached_property
    def exceptions(self) -> Mapping[str, Counter[str]]:
        """By check, the number of accepted rows with each key."""
        found: dict[str, Counter[str]] = defaultdict(Counter)
        for each in self.entry.exceptions:
            if each.layer in (self.series.layer, self.series.earlier):
                found[each.check][each.key] += 1
        return dict(found)
