-- The warehouse of the example DAG, with an invented block of parcels. Safe to run again.
CREATE EXTENSION IF NOT EXISTS postgis;

-- Where the supplier's deliveries land.
CREATE TABLE IF NOT EXISTS parcel_deliveries (
    delivery text NOT NULL,
    parcel_id integer NOT NULL,
    geom geometry,
    PRIMARY KEY (delivery, parcel_id)
);

-- Untyped on purpose: a raw layer takes what arrives, and the gate judges it.
CREATE TABLE IF NOT EXISTS raw_ingestion_layer (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    ingestion_batch_id text NOT NULL,
    parcel_id integer,
    geom geometry
);
CREATE INDEX IF NOT EXISTS raw_ingestion_layer_batch ON raw_ingestion_layer (ingestion_batch_id);
CREATE INDEX IF NOT EXISTS raw_ingestion_layer_geom ON raw_ingestion_layer USING gist (geom);

CREATE TABLE IF NOT EXISTS transformed_parcels (
    ingestion_batch_id text NOT NULL,
    parcel_id integer,
    area_m2 double precision,
    geom geometry(MultiPolygon, 25832)
);

CREATE TABLE IF NOT EXISTS validated_master_layer (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    layer_type text NOT NULL,
    ingestion_batch_id text,
    parcel_id integer,
    area_m2 double precision,
    geom geometry(Geometry, 25832) NOT NULL
);
CREATE INDEX IF NOT EXISTS validated_master_layer_geom ON validated_master_layer USING gist (geom);

INSERT INTO parcel_deliveries (delivery, parcel_id, geom)
SELECT delivery, n, CASE
    WHEN delivery = 'bowtie' AND n % 40 = 7 THEN ST_MakePolygon(ST_MakeLine(ARRAY[
        ST_Point(x, y, 25832), ST_Point(x + 28, y + 36, 25832), ST_Point(x + 28, y + 20, 25832),
        ST_Point(x + 26, y + 36, 25832), ST_Point(x, y + 36, 25832), ST_Point(x, y, 25832)
    ]))
    WHEN delivery = 'mixed_srid' AND n % 50 = 3 THEN ST_Transform(parcel, 4326)
    WHEN delivery = 'stray' AND n = 45 THEN ST_Translate(parcel, 0, 90000)
    ELSE parcel
END
FROM unnest(ARRAY['clean', 'bowtie', 'mixed_srid', 'annexation', 'stray']) AS delivery,
    generate_series(0, CASE delivery WHEN 'annexation' THEN 259 ELSE 199 END) AS n,
    LATERAL (SELECT 500000 + 30 * (n % 20) AS x, 5700000 + 40 * (n / 20) AS y) AS corner,
    ST_MakeEnvelope(x, y, x + 28, y + 36, 25832) AS parcel
ON CONFLICT DO NOTHING;

-- The last published edition, and a road far away that the comparison must leave out.
INSERT INTO validated_master_layer (layer_type, parcel_id, area_m2, geom)
SELECT * FROM (
    SELECT 'cadastral', parcel_id, ST_Area(geom), ST_Multi(geom)
    FROM parcel_deliveries WHERE delivery = 'clean'
    UNION ALL
    SELECT 'road', NULL, NULL, 'SRID=25832;LINESTRING(480000 5690000, 520000 5720000)'
) AS seed
WHERE NOT EXISTS (SELECT FROM validated_master_layer);
