-- Keeps the maps of the quarantine, and of the latest runs that were held.
DELETE FROM scenes
WHERE dataset = :'dataset'
    AND run_id NOT IN (SELECT run_id FROM scenes WHERE dataset = :'dataset' ORDER BY run_id DESC LIMIT :'runs')
    AND run_id NOT IN (SELECT id FROM runs WHERE dataset = :'dataset' AND state = 'quarantined')
