INSERT INTO runs (
    id, dataset, batch_id, item, batch_number, batch_date, fingerprint, content, coordinates, read_with,
    portable, verdict, latest, in_baseline, state, decision_id, held_under,
    recorded_at, judged_at, report
)
VALUES (
    :'id', :'dataset', :'batch_id', :'item', :'batch_number', :'batch_date', :'fingerprint', :'content',
    :'coordinates', :'read_with', :'portable', :'verdict', 1, :'in_baseline', :'state', :'decision_id',
    :'held_under', :'now', :'now', :'report'
)
ON CONFLICT (id) DO UPDATE SET
    report = excluded.report, content = excluded.content, coordinates = excluded.coordinates,
    read_with = excluded.read_with, portable = excluded.portable, in_baseline = excluded.in_baseline,
    held_under = excluded.held_under, judged_at = excluded.judged_at
