INSERT INTO accepted (run_id, layer, dataset, outline, numbers, unusual)
VALUES (:'id', :'layer', :'dataset', :'outline', :'numbers', :'unusual')
ON CONFLICT (run_id, layer) DO UPDATE SET
    outline = excluded.outline, numbers = excluded.numbers, unusual = excluded.unusual
