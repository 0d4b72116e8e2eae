CREATE TABLE runs (
    id bigint PRIMARY KEY,
    dataset text NOT NULL,
    batch_id text NOT NULL,
    item text NOT NULL,
    -- The dataset's batches, numbered in order of arrival. The items of a batch share a number.
    batch_number bigint NOT NULL,
    fingerprint text NOT NULL,
    verdict text NOT NULL,
    -- Whether no later run has judged the same item of the same batch.
    latest integer NOT NULL,
    in_baseline integer NOT NULL,
    recorded_at double precision NOT NULL,
    report text NOT NULL
);
CREATE TABLE baselines (
    dataset text PRIMARY KEY,
    baseline text NOT NULL
);
CREATE TABLE breaches (
    run_id bigint NOT NULL REFERENCES runs (id),
    check_name text NOT NULL,
    metric text NOT NULL,
    dataset text NOT NULL,
    recorded_at double precision NOT NULL,
    PRIMARY KEY (run_id, check_name, metric)
);
CREATE TABLE datasets (
    name text PRIMARY KEY,
    last_run_at double precision NOT NULL,
    expected_interval double precision
);
CREATE TABLE ledger_format (version integer PRIMARY KEY);
CREATE TABLE releases (
    run_id bigint PRIMARY KEY REFERENCES runs (id),
    released_by text NOT NULL,
    reason text NOT NULL,
    released_at double precision NOT NULL
);
CREATE TABLE scan_counts (
    dataset text NOT NULL,
    table_name text NOT NULL,
    sequential_scans bigint NOT NULL,
    index_scans bigint NOT NULL,
    PRIMARY KEY (dataset, table_name)
);
CREATE INDEX runs_by_item ON runs (batch_id, dataset, item);
CREATE INDEX runs_by_number ON runs (dataset, batch_number);
CREATE INDEX runs_by_verdict ON runs (dataset, verdict);
CREATE INDEX runs_in_baseline ON runs (dataset, id) WHERE in_baseline = 1;
CREATE INDEX runs_in_quarantine ON runs (dataset, batch_id, id) WHERE latest = 1 AND verdict = 'skip';
CREATE INDEX breaches_by_dataset ON breaches (dataset, check_name, metric, recorded_at);
INSERT INTO "runs" VALUES(1,'parcels','clean','t',1,'775ad0198c6392ccd5990067ac7431fc','pass',1,1,1.79869830534545707703e+09,'{"source":"t","dataset":"parcels","batch_id":"clean","reference":"the baseline (no accepted batch yet)","checks":[{"name":"validity","verdict":"pass","message":"0 of 20 features (0%) are invalid; the limit is 0.5%","measurements":[{"metric":"gis.spatial.geometry_invalid_ratio","value":0.0,"minimum":null,"maximum":0.005,"additive":false}],"counts":{},"offenders":[],"warnings":[],"next_step":null,"waived":false},{"name":"crs","verdict":"pass","message":"0 features differ from EPSG:25832; the limit is 0","measurements":[{"metric":"gis.spatial.crs_mismatch_count","value":0,"minimum":null,"maximum":0,"additive":true}],"counts":{},"offenders":[],"warnings":[],"next_step":null,"waived":false},{"name":"extent","verdict":null,"message":"the reference is empty","measurements":[],"counts":{},"offenders":[],"warnings":["the reference is empty (a first load?), so the batch was not compared with it"],"next_step":null,"waived":false},{"name":"volume","verdict":null,"message":"20 features; the reference is empty","measurements":[{"metric":"gis.etl.feature_count","value":20,"minimum":1,"maximum":null,"additive":true}],"counts":{},"offenders":[],"warnings":["the reference is empty (a first load?), so the batch was not compared with it"],"next_step":null,"waived":false},{"name":"index","verdict":"pass","message":"t: usable (use not judged: few rows)","measurements":[{"metric":"gis.spatial.index_breach_count","value":0,"minimum":null,"maximum":0,"additive":false}],"counts":{},"offenders":[],"warnings":[],"next_step":null,"waived":false}],"profile":{"features":20,"faults":{},"types":{"Polygon":20},"groups":[{"crs":{"label":"EPSG:25832","definition":"EPSG:25832","srid":25832},"features":20,"in_degree_range":0,"beyond_degree_range":20,"extent":{"xmin":500000.0,"ymin":5700000.0,"xmax":500190.0,"ymax":5700030.0,"west_max":null,"east_min":500000.0},"framed":null,"first":{"id":"1","file":null,"position":0},"first_beyond":{"id":"1","file":null,"position":0}}],"offenders":[],"tiles":[],"damage":[],"notes":[],"checksum":856305954},"causes":[],"release":null,"release_command":null}');
INSERT INTO "runs" VALUES(2,'parcels','bowtie','t',2,'14a4f4083d62fe76a7aa7c62015d482e','skip',1,0,1.79869830539300298691e+09,'{"source":"t","dataset":"parcels","batch_id":"bowtie","reference":"the baseline (batch clean)","checks":[{"name":"validity","verdict":"skip","message":"1 of 20 features (5%) is invalid; the limit is 0.5%","measurements":[{"metric":"gis.spatial.geometry_invalid_ratio","value":0.05,"minimum":null,"maximum":0.005,"additive":false}],"counts":{"self-intersection":1},"offenders":[{"id":"40","file":null,"position":0,"reason":"self-intersection","location":[500005.0,5700005.0]}],"warnings":[],"next_step":"Fix the bad rows at their source and reload, or try `spatial-health repair`.","waived":false},{"name":"crs","verdict":"pass","message":"0 features differ from EPSG:25832; the limit is 0","measurements":[{"metric":"gis.spatial.crs_mismatch_count","value":0,"minimum":null,"maximum":0,"additive":true}],"counts":{},"offenders":[],"warnings":[],"next_step":null,"waived":false},{"name":"extent","verdict":"pass","message":"the centre moved 0 m (limit 5 m) and the area is 100% of the reference''s (limit ±5%)","measurements":[{"metric":"gis.spatial.extent_drift_meters","value":0.0,"minimum":null,"maximum":5.0,"additive":false},{"metric":"gis.spatial.extent_area_ratio","value":1.0,"minimum":0.95,"maximum":1.05,"additive":false}],"counts":{},"offenders":[],"warnings":[],"next_step":null,"waived":false},{"name":"volume","verdict":"pass","message":"20 features, 100% of the reference''s 20; the limit is ±20%","measurements":[{"metric":"gis.etl.feature_count","value":20,"minimum":1,"maximum":null,"additive":true},{"metric":"gis.etl.feature_count_ratio","value":1.0,"minimum":0.8,"maximum":1.2,"additive":false}],"counts":{},"offenders":[],"warnings":[],"next_step":null,"waived":false},{"name":"index","verdict":"pass","message":"t: usable (use not judged: few rows)","measurements":[{"metric":"gis.spatial.index_breach_count","value":0,"minimum":null,"maximum":0,"additive":false}],"counts":{},"offenders":[],"warnings":[],"next_step":null,"waived":false}],"profile":{"features":20,"faults":{"self-intersection":1},"types":{"Polygon":20},"groups":[{"crs":{"label":"EPSG:25832","definition":"EPSG:25832","srid":25832},"features":20,"in_degree_range":0,"beyond_degree_range":20,"extent":{"xmin":500000.0,"ymin":5700000.0,"xmax":500190.0,"ymax":5700030.0,"west_max":null,"east_min":500000.0},"framed":null,"first":{"id":"21","file":null,"position":0},"first_beyond":{"id":"21","file":null,"position":0}}],"offenders":[{"id":"40","file":null,"position":0,"reason":"self-intersection","location":[500005.0,5700005.0]}],"tiles":[],"damage":[],"notes":[],"checksum":3141747012},"causes":[],"release":null,"release_command":"spatial-health release --dataset parcels --batch-id bowtie --ledger URL --reason TEXT"}');
INSERT INTO "runs" VALUES(3,'parcels','moved','t',3,'8683d7daf028511085ba18760c2a06ee','skip',1,0,1.79869830567028093338e+09,'{"source":"t","dataset":"parcels","batch_id":"moved","reference":"the baseline (batch clean)","checks":[{"name":"validity","verdict":"pass","message":"0 of 20 features (0%) are invalid; the limit is 0.5%","measurements":[{"metric":"gis.spatial.geometry_invalid_ratio","value":0.0,"minimum":null,"maximum":0.005,"additive":false}],"counts":{},"offenders":[],"warnings":[],"next_step":null,"waived":false},{"name":"crs","verdict":"pass","message":"0 features differ from EPSG:25832; the limit is 0","measurements":[{"metric":"gis.spatial.crs_mismatch_count","value":0,"minimum":null,"maximum":0,"additive":true}],"counts":{},"offenders":[],"warnings":[],"next_step":null,"waived":false},{"name":"extent","verdict":"skip","message":"the centre moved 100,036 m (limit 5 m) and the area is 100% of the reference''s (limit ±5%)","measurements":[{"metric":"gis.spatial.extent_drift_meters","value":100035.909,"minimum":null,"maximum":5.0,"additive":false},{"metric":"gis.spatial.extent_area_ratio","value":0.999753926,"minimum":0.95,"maximum":1.05,"additive":false}],"counts":{},"offenders":[],"warnings":[],"next_step":"See whether the cause above is right, then run its fix.","waived":false},{"name":"volume","verdict":"pass","message":"20 features, 100% of the reference''s 20; the limit is ±20%","measurements":[{"metric":"gis.etl.feature_count","value":20,"minimum":1,"maximum":null,"additive":true},{"metric":"gis.etl.feature_count_ratio","value":1.0,"minimum":0.8,"maximum":1.2,"additive":false}],"counts":{},"offenders":[],"warnings":[],"next_step":null,"waived":false},{"name":"index","verdict":"pass","message":"t: usable (use not judged: few rows)","measurements":[{"metric":"gis.spatial.index_breach_count","value":0,"minimum":null,"maximum":0,"additive":false}],"counts":{},"offenders":[],"warnings":[],"next_step":null,"waived":false}],"profile":{"features":20,"faults":{},"types":{"Polygon":20},"groups":[{"crs":{"label":"EPSG:25832","definition":"EPSG:25832","srid":25832},"features":20,"in_degree_range":0,"beyond_degree_range":20,"extent":{"xmin":600000.0,"ymin":5700000.0,"xmax":600190.0,"ymax":5700030.0,"west_max":null,"east_min":600000.0},"framed":null,"first":{"id":"41","file":null,"position":0},"first_beyond":{"id":"41","file":null,"position":0}}],"offenders":[],"tiles":[],"damage":[],"notes":[],"checksum":-1353078152},"causes":[{"kind":"shifted","message":"These coordinates are shifted 100 km east. With that undone, the batch lies within 0.01 m of the reference.","fix":"UPDATE t SET \"geom\" = ST_Translate(\"geom\", -99999.9999999209, -6.29702199429417e-15) WHERE \"ingestion_batch_id\" = ''moved'';","srid":null,"features":null,"tied":false}],"release":null,"release_command":"spatial-health release --dataset parcels --batch-id moved --ledger URL --reason TEXT"}');
INSERT INTO "baselines" VALUES('parcels','{"seed":null,"union":{"features":20,"faults":{},"types":{"Polygon":20},"groups":[{"crs":{"label":"EPSG:25832","definition":"EPSG:25832","srid":25832},"features":20,"in_degree_range":0,"beyond_degree_range":20,"extent":{"xmin":500000.0,"ymin":5700000.0,"xmax":500190.0,"ymax":5700030.0,"west_max":null,"east_min":500000.0},"framed":null,"first":{"id":"1","file":null,"position":0},"first_beyond":{"id":"1","file":null,"position":0}}],"offenders":[],"tiles":[],"damage":[],"notes":[],"checksum":0},"grown_by_batch":1,"settled":false}');
INSERT INTO "breaches" VALUES(2,'validity','gis.spatial.geometry_invalid_ratio','parcels',1.79869830539300298691e+09);
INSERT INTO "breaches" VALUES(3,'extent','gis.spatial.extent_drift_meters','parcels',1.79869830567028093338e+09);
INSERT INTO "datasets" VALUES('parcels',1.79869830567066264153e+09,93600.0);
INSERT INTO "ledger_format" VALUES(1);
INSERT INTO "releases" VALUES(2,'gis','known fault',1.79869830568456578255e+09);
INSERT INTO "scan_counts" VALUES('parcels','t',0,0);
INSERT INTO "scan_counts" VALUES('','t',1,0);
