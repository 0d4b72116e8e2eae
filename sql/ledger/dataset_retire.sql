DELETE FROM datasets WHERE name = :'dataset' RETURNING name
