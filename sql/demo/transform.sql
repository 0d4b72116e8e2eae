-- Brings the batch into the published layer's form. Of the few bad rows that the gate tolerates,
-- the invalid ones are mended, and the others are left out.
WITH earlier_try AS (DELETE FROM transformed_parcels WHERE ingestion_batch_id = :'batch_id')
INSERT INTO transformed_parcels (ingestion_batch_id, parcel_id, area_m2, geom)
SELECT ingestion_batch_id, parcel_id, ST_Area(mended), mended
FROM raw_ingestion_layer AS raw, ST_Multi(ST_CollectionExtract(ST_MakeValid(geom), 3)) AS mended
WHERE ingestion_batch_id = :'batch_id' AND NOT ST_IsEmpty(mended) AND NOT EXISTS (
    SELECT FROM ingestion_offenders
    WHERE batch_id = raw.ingestion_batch_id AND row_id = raw.id::text AND check_name <> 'validity'
)
