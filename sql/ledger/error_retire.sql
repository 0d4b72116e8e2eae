DELETE FROM errors WHERE dataset = :'dataset' RETURNING dataset
