SELECT batch, run_id, stamps FROM stamps WHERE dataset = :'dataset'
