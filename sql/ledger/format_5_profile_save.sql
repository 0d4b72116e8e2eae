UPDATE layer_profiles SET profile = :'profile' WHERE run_id = :'run_id' AND layer = :'layer'
