-- An SRID means only what this table says: ogr2ogr invents its own, from 900914 up.
SELECT upper(auth_name) || ':' || auth_srid AS code, srtext, proj4text
FROM spatial_ref_sys
WHERE srid = :'srid'::bigint
