UPDATE runs SET state = :'state', decision_id = :'decision_id', report = :'report' WHERE id = :'id'
