INSERT INTO ledger_format (version) VALUES (:'version')
