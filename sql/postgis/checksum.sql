-- The count and the checksums of some rows, and how many of them PostGIS cannot judge.
SELECT count(*) AS features, count(undecided) AS undecided :sums
FROM (SELECT :undecided AS undecided, :once AS once_hashed :facts FROM :relation WHERE :filter) AS hashed
