INSERT INTO runs (
    id, dataset, batch_id, item, batch_number, batch_date, fingerprint, content, coordinates, read_with,
    verdict, latest, in_baseline, state, decision_id, held_under, outline, numbers, unusual,
    recorded_at, judged_at, report
)
VALUES (
    :'id', :'dataset', :'batch_id', :'item', :'batch_number', :'batch_date', :'fingerprint', :'content',
    :'coordinates', :'read_with', :'verdict', 1, :'in_baseline', :'state', :'decision_id',
    :'held_under', :'outline', :'numbers', :'unusual', :'now', :'now', :'report'
)
ON CONFLICT (id) DO UPDATE SET
    report = excluded.report, content = excluded.content, coordinates = excluded.coordinates,
    read_with = excluded.read_with, in_baseline = excluded.in_baseline,
    held_under = excluded.held_under, outline = excluded.outline, numbers = excluded.numbers,
    unusual = excluded.unusual, judged_at = excluded.judged_at
