"""What can be done about a report: repairing rows, rebuilding an index, tuning thresholds."""

MAX_AREA_CHANGE = 0.05
