INSERT INTO breaches (run_id, check_name, metric, dataset, recorded_at)
VALUES (:'id', :'check', :'metric', :'dataset', :'now')
