"""Why a batch is not where it should be."""

import numpy as np

from spatial_health.diagnosis import alone, candidates, with_reference
from spatial_health.diagnosis.case import Case, Diagnosis, Suspects
from spatial_health.diagnosis.fitting import Yardstick

__all__ = ["Case", "Diagnosis", "diagnose"]


def diagnose(case: Case) -> Diagnosis:
    found = Diagnosis()
    yardstick = case.ground and Yardstick(case.ground, case.reference, case.reference_features)
    # Most readings of the coordinates put them nowhere, at infinity.
    with candidates.offline(), np.errstate(all="ignore"):
        for group in [group for group in case.groups[:3] if group.count]:
            suspects = Suspects(case, group, found)
            causes = with_reference.causes(suspects, yardstick) if yardstick else []
            found.causes += tuple(causes or alone.causes(suspects))
    return found
