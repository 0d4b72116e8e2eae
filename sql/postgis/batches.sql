-- Each batch of a table, with the checksums that a check of it gives.
-- `age` is the number of transactions since its first row was written.
SELECT
    batch_id, count(*) AS features, sum(:geometry_term) AS geometry, sum(:content_term) AS content,
    coalesce(max(age(written_by)), 0) AS age
FROM (
    SELECT
        :id AS batch_id, :written_by AS written_by,
        :geometry_hash_fact AS geometry_hash, :attributes_fact AS attributes, :oddities_fact AS oddities,
        :once AS once
    FROM :relation
) AS hashed
GROUP BY batch_id
