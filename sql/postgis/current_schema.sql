SELECT current_schema()::text AS name
