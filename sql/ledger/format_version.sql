SELECT coalesce(max(version), 0) AS version FROM ledger_format
