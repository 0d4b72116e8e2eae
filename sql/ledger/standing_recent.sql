-- A dataset's latest runs, each with its decision or else its verdict.
SELECT id, batch_id, CASE WHEN state IN ('released', 'rejected') THEN state ELSE verdict END AS outcome
FROM runs WHERE dataset = :'dataset' ORDER BY id DESC LIMIT :'limit'
