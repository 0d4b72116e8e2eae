SELECT r.report, p.profile FROM runs AS r LEFT JOIN profiles AS p ON p.run_id = r.id WHERE r.id = :'id'
