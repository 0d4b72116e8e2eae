"""Why a batch is not where it should be."""

from spatial_health.diagnosis.inquiry import Case, Diagnosis, diagnose

__all__ = ["Case", "Diagnosis", "diagnose"]
