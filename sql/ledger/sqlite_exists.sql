SELECT count(*) > 0 AS has_ledger, 1 AS has_schema FROM sqlite_master WHERE name = 'ledger_format'
