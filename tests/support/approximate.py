import pytest


def nearly(value, tolerance):
    """Equals a structure like `value` whose floats are within `tolerance`."""
    if isinstance(value, dict):
        return {key: nearly(part, tolerance) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(nearly(part, tolerance) for part in value)
    return pytest.approx(value, abs=tolerance) if isinstance(value, float) else value
