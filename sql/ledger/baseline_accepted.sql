SELECT r.id, a.layer, r.batch_id, r.item, r.batch_number, r.batch_date, r.state = 'released' AS released,
    r.fingerprint, r.content, a.unusual, a.outline
FROM accepted AS a
JOIN runs AS r ON r.id = a.run_id
WHERE a.dataset = :'dataset' AND a.layer IN (:'layer', :'earlier') AND r.in_baseline = 1
ORDER BY r.batch_date DESC, r.batch_number DESC, r.id DESC
LIMIT :'limit'
