INSERT INTO exceptions (id, decision_id, dataset, layer, check_name, row_key, offender)
VALUES (
    (SELECT coalesce(max(id), 0) + 1 FROM exceptions),
    :'decision_id', :'dataset', :'layer', :'check', :'key', :'offender'
)
