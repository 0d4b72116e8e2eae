-- Swaps the cadastral rows for the batch in one statement, so readers see one edition or the other.
WITH batch AS (SELECT * FROM transformed_parcels WHERE ingestion_batch_id = :'batch_id'),
previous AS (
    DELETE FROM validated_master_layer WHERE layer_type = 'cadastral' AND EXISTS (SELECT FROM batch)
)
INSERT INTO validated_master_layer (layer_type, ingestion_batch_id, parcel_id, area_m2, geom)
SELECT 'cadastral', ingestion_batch_id, parcel_id, area_m2, geom FROM batch
