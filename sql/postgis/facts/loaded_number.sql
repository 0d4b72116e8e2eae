-- A sequence repeats no number, leaves few gaps, and has passed each number that it gave.
count(DISTINCT :column) < count(*) OR max(:column)::numeric - min(:column)::numeric > 10 * count(*)
OR CASE WHEN has_sequence_privilege(:sequence, 'SELECT, USAGE') AND NOT pg_is_in_recovery()
    THEN max(:column) > coalesce(pg_sequence_last_value(:sequence), 0) END
