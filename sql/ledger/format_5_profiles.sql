SELECT run_id, dataset, layer, profile FROM layer_profiles
