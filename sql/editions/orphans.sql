-- Those of a ledger that has been started anew, and of a baseline that has.
SELECT e.id FROM spatial_health_editions.editions AS e
WHERE CASE e.run_id
    WHEN 0 THEN NOT EXISTS (SELECT 1 FROM baselines AS b WHERE b.dataset = e.dataset AND b.baseline LIKE '%"reference"%')
    ELSE NOT EXISTS (SELECT 1 FROM runs AS r WHERE r.id = e.run_id AND r.recorded_at = e.recorded_at)
END
