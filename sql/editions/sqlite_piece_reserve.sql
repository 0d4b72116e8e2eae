INSERT INTO spatial_health_editions.pieces VALUES (:'id', :'name', zeroblob(:'size'))
