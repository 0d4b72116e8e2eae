-- Each dataset's last verdict, and since when its runs have had that one.
SELECT d.name, d.last_run_at, d.expected_interval, last.verdict, (
    SELECT recorded_at FROM runs
    WHERE dataset = d.name AND id > coalesce((
        SELECT id FROM runs WHERE dataset = d.name AND verdict <> last.verdict ORDER BY id DESC LIMIT 1
    ), 0)
    ORDER BY id LIMIT 1
) AS since
FROM datasets AS d
JOIN runs AS last ON last.id = (SELECT max(id) FROM runs WHERE dataset = d.name)
WHERE d.name = :'dataset' OR :'dataset' = ''
