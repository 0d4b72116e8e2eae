SELECT id, report FROM runs WHERE content IS NOT NULL AND state <> 'passed'
