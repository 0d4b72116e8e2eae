-- A row's key is kept as text, which must not depend on who is connected.
SELECT set_config('TimeZone', 'UTC', true) AS zone, set_config('DateStyle', 'ISO', true) AS style
