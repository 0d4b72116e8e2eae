-- Profiles become states by name: see spatial_health/ledger/format_2.py.
SELECT 1;
