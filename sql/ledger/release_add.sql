INSERT INTO releases (run_id, released_by, reason, released_at) VALUES (:'id', :'by', :'reason', :'now')
