UPDATE accepted SET numbers = NULL
WHERE dataset = :'dataset' AND layer IN (:'layer', :'earlier') AND numbers IS NOT NULL
    AND (SELECT batch_number FROM runs WHERE id = run_id) <= :'batch_number'
