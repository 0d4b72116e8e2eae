SELECT rowid FROM spatial_health_editions.pieces WHERE edition_id = :'id' AND name = :'name'
