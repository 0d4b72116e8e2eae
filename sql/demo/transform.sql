-- Brings the batch into the published layer's form. The few bad rows that the gate tolerates
-- are mended, or dropped if they have no geometry.
WITH earlier_try AS (DELETE FROM transformed_parcels WHERE ingestion_batch_id = :'batch_id')
INSERT INTO transformed_parcels (ingestion_batch_id, parcel_id, area_m2, geom)
SELECT ingestion_batch_id, parcel_id, ST_Area(mended), mended
FROM raw_ingestion_layer, ST_Multi(ST_CollectionExtract(ST_MakeValid(geom), 3)) AS mended
WHERE ingestion_batch_id = :'batch_id' AND NOT ST_IsEmpty(mended)
