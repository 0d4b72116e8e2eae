-- Replaces the batch, so that a retry leaves the same rows.
WITH earlier_try AS (DELETE FROM raw_ingestion_layer WHERE ingestion_batch_id = :'batch_id')
INSERT INTO raw_ingestion_layer (ingestion_batch_id, parcel_id, geom)
SELECT :'batch_id', parcel_id, geom FROM parcel_deliveries WHERE delivery = :'delivery'
