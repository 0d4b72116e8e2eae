SELECT run_id AS id, numbers FROM accepted
WHERE dataset = :'dataset' AND layer IN (:'layer', :'earlier') AND numbers IS NOT NULL
