SELECT
    to_regnamespace('spatial_health') IS NOT NULL AS has_schema,
    to_regclass('spatial_health.repair_backups') IS NOT NULL AS has_backups
