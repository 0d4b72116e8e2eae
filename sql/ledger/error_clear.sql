-- A verdict on one item of a batch says nothing of its other items.
DELETE FROM errors
WHERE dataset = :'dataset' AND (batch_id = '' OR batch_id <> :'batch_id' OR source = :'source')
