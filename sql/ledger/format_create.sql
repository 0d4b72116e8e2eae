CREATE TABLE ledger_format (version integer PRIMARY KEY)
