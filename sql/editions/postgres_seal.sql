-- Default privileges may have granted the new tables to others. Parquet is compressed already.
DO $$
DECLARE
    granted record;
BEGIN
    ALTER TABLE spatial_health_editions.pieces ALTER parquet SET STORAGE EXTERNAL;
    FOR granted IN
        SELECT DISTINCT c.oid::regclass AS name, grantee
        FROM pg_class AS c, aclexplode(relacl)
        WHERE relnamespace = 'spatial_health_editions'::regnamespace AND grantee <> relowner
    LOOP
        EXECUTE format(
            'REVOKE ALL ON %s FROM %s',
            granted.name, CASE granted.grantee WHEN 0 THEN 'PUBLIC' ELSE granted.grantee::regrole::text END
        );
    END LOOP;
END $$
