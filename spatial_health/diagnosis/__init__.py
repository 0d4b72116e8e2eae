"""Diagnoses why a batch's coordinates are in the wrong place."""

import numpy as np

from spatial_health.diagnosis import candidates, with_reference, without_reference
from spatial_health.diagnosis.case import Case, Diagnosis, Suspects

__all__ = ["Case", "Diagnosis", "diagnose"]


def diagnose(case: Case) -> Diagnosis:
    found = Diagnosis()
    # Most hypotheses transform the coordinates to infinity, so numpy's warnings are off.
    with candidates.offline(), np.errstate(all="ignore"):
        for group in [group for group in case.groups[:3] if group.count]:
            suspects = Suspects(case, group, found)
            found.causes += with_reference.causes(suspects) or without_reference.causes(suspects)
    in_all = sum(cause.features or case.batch.rows for cause in found.causes)
    return found if found.corrections or case.breach.may_come_from(in_all) else Diagnosis()
