SELECT id, verdict, latest, rejected_run, report FROM runs WHERE id > :'after' ORDER BY id LIMIT 500
