INSERT INTO runs (
    id, dataset, batch_id, item, batch_number, fingerprint, verdict, latest, in_baseline,
    recorded_at, report
)
VALUES (
    :'id', :'dataset', :'batch_id', :'item', :'batch_number', :'fingerprint', :'verdict', 1,
    :'in_baseline', :'now', :'report'
)
ON CONFLICT (id) DO UPDATE SET report = excluded.report, in_baseline = excluded.in_baseline
