-- The runs that failed after a time, and whose item has not been judged again. Newest first.
SELECT r.id
FROM datasets AS d
CROSS JOIN runs AS r
WHERE r.dataset = d.name AND r.verdict = 'fail' AND r.latest = 1 AND r.judged_at > :'after'
    AND (d.name = :'dataset' OR :'dataset' = '')
ORDER BY r.id DESC
