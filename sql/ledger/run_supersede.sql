UPDATE runs SET latest = 0, state = CASE state WHEN 'quarantined' THEN 'superseded' ELSE state END
WHERE id = :'id'
