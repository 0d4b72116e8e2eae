-- Each dataset's last verdict, and since when its runs have had that one.
-- Each other verdict is looked up by itself, so that a long streak is not read through.
WITH verdicts (verdict) AS (VALUES ('pass'), ('skip'), ('fail'))
SELECT d.name, d.last_run_at, d.replayed_at, d.expected_interval, d.owner, d.unchanged_since, last.verdict, (
    SELECT recorded_at FROM runs
    WHERE dataset = d.name AND verdict = last.verdict AND id > coalesce((
        SELECT max((SELECT max(id) FROM runs WHERE dataset = d.name AND verdict = other.verdict))
        FROM verdicts AS other WHERE other.verdict <> last.verdict
    ), 0)
    ORDER BY id LIMIT 1
) AS since
FROM datasets AS d
JOIN runs AS last ON last.id = (SELECT max(id) FROM runs WHERE dataset = d.name)
WHERE d.name = :'dataset' OR :'dataset' = ''
