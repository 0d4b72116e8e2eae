SELECT r.id, r.batch_id, r.item, r.batch_number, r.batch_date, r.state = 'released' AS released,
    r.unusual, r.outline, s.row_count
FROM runs AS r LEFT JOIN summaries AS s ON s.dataset = r.dataset AND s.run_id = r.id
WHERE r.dataset = :'dataset' AND r.in_baseline = 1
ORDER BY r.batch_date DESC, r.batch_number DESC, r.id DESC
LIMIT :'limit'
