-- The text of an array, a range or a record, with each of its times in UTC.
SELECT string_agg(
    coalesce(
        regexp_replace((piece[1]::timestamptz AT TIME ZONE 'UTC')::text, '(\d)( BC)?$', '\1+00\2'), piece[2]
    ),
    '' ORDER BY number
)
FROM regexp_matches(
    :value::text COLLATE "C", '(\d{4,}-\d\d-\d\d \d\d:\d\d:[\d.]+[-+][\d:]+(?: BC)?)|(\D+|\d)', 'g'
) WITH ORDINALITY AS pieces (piece, number)
