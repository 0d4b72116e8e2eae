SELECT set_config(:'setting', :'value', true)
