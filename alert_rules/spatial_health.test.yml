# promtool test rules alert_rules/spatial_health.test.yml
rule_files: [spatial_health.rules.yml]
evaluation_interval: 15s
tests:
  - name: a CRS mismatch fires for its dataset alone, and ends with a clean batch
    interval: 1m
    input_series:
      - series: 'gis_check_breached{dataset="parcels", check="crs", metric="gis_spatial_crs_mismatch_count"}'
        values: 0 1 1 0
      - series: 'gis_check_breached{dataset="roads", check="crs", metric="gis_spatial_crs_mismatch_count"}'
        values: 0x3
    alert_rule_test:
      - eval_time: 0m
        alertname: SpatialCrsMismatch
        exp_alerts: []
      - eval_time: 2m
        alertname: SpatialCrsMismatch
        exp_alerts:
          - exp_labels: {severity: critical, team: gis-platform, dataset: parcels}
            exp_annotations:
              summary: "parcels: a batch is in a wrong or unknown CRS"
              description: Its features cannot be placed where they belong, so a person must act.
              runbook_url: docs/runbooks.md#spatialcrsmismatch
              command: spatial-health show --dataset 'parcels'
      - eval_time: 3m
        alertname: SpatialCrsMismatch
        exp_alerts: []

  - name: a bad batch between two scrapes fires, the first time and again
    interval: 1m
    input_series:
      - series: 'gis_check_breached{dataset="parcels", check="crs", metric="gis_spatial_crs_mismatch_count"}'
        values: 0x9
      - series: 'gis_check_last_breach_timestamp_seconds{dataset="parcels", check="crs", metric="gis_spatial_crs_mismatch_count"}'
        values: _ _ 100 100 100 100 350 350 350
    alert_rule_test:
      - eval_time: 1m
        alertname: SpatialCrsMismatch
        exp_alerts: []
      - eval_time: 2m30s
        alertname: SpatialCrsMismatch
        exp_alerts:
          - exp_labels: {severity: critical, team: gis-platform, dataset: parcels}
            exp_annotations:
              summary: "parcels: a batch is in a wrong or unknown CRS"
              description: Its features cannot be placed where they belong, so a person must act.
              runbook_url: docs/runbooks.md#spatialcrsmismatch
              command: spatial-health show --dataset 'parcels'
      - eval_time: 4m
        alertname: SpatialCrsMismatch
        exp_alerts: []
      - eval_time: 6m30s
        alertname: SpatialCrsMismatch
        exp_alerts:
          - exp_labels: {severity: critical, team: gis-platform, dataset: parcels}
            exp_annotations:
              summary: "parcels: a batch is in a wrong or unknown CRS"
              description: Its features cannot be placed where they belong, so a person must act.
              runbook_url: docs/runbooks.md#spatialcrsmismatch
              command: spatial-health show --dataset 'parcels'
      - eval_time: 8m
        alertname: SpatialCrsMismatch
        exp_alerts: []

  - name: an old breach is quiet when Prometheus first sees it
    interval: 1m
    input_series:
      - series: 'gis_check_last_breach_timestamp_seconds{dataset="parcels", check="crs", metric="gis_spatial_crs_mismatch_count"}'
        values: _x120 100 100
    alert_rule_test:
      - eval_time: 120m30s
        alertname: SpatialCrsMismatch
        exp_alerts: []

  - name: an empty batch is no volume anomaly
    interval: 1m
    input_series:
      - series: 'gis_check_breached{dataset="parcels", check="volume", metric="gis_etl_feature_count"}'
        values: 0 1
    alert_rule_test:
      - eval_time: 0m
        alertname: SpatialEmptyBatch
        exp_alerts: []
      - eval_time: 1m
        alertname: SpatialEmptyBatch
        exp_alerts:
          - exp_labels: {severity: critical, team: gis-platform, dataset: parcels}
            exp_annotations:
              summary: "parcels: a batch is empty, or has too few rows"
              description: The load delivered no rows, or fewer than the dataset's minimum.
              runbook_url: docs/runbooks.md#spatialemptybatch
              command: spatial-health show --dataset 'parcels'
      - eval_time: 1m
        alertname: SpatialVolumeAnomaly
        exp_alerts: []

  - name: validity warns, and is critical at the third batch
    interval: 1m
    input_series:
      - series: 'gis_check_breached{dataset="parcels", check="validity", metric="gis_spatial_geometry_invalid_ratio"}'
        values: 0 1 1 1 0
      - series: 'gis_check_breach_streak{dataset="parcels", check="validity"}'
        values: 0 1 2 3 0
    alert_rule_test:
      - eval_time: 0m
        alertname: SpatialInvalidGeometries
        exp_alerts: []
      - eval_time: 2m
        alertname: SpatialInvalidGeometries
        exp_alerts:
          - exp_labels: {severity: warning, team: data-engineering, dataset: parcels}
            exp_annotations:
              summary: "parcels: a batch has too many bad geometries, or a bad file or tile"
              description: Unless the dataset only warns of this, the batch is held.
              runbook_url: docs/runbooks.md#spatialinvalidgeometries
              command: spatial-health show --dataset 'parcels'
      - eval_time: 3m
        alertname: SpatialInvalidGeometries
        exp_alerts:
          - exp_labels: {severity: warning, team: data-engineering, dataset: parcels}
            exp_annotations:
              summary: "parcels: a batch has too many bad geometries, or a bad file or tile"
              description: Unless the dataset only warns of this, the batch is held.
              runbook_url: docs/runbooks.md#spatialinvalidgeometries
              command: spatial-health show --dataset 'parcels'
          - exp_labels: {severity: critical, team: data-engineering, dataset: parcels}
            exp_annotations:
              summary: "parcels: three batches in a row have too many bad geometries, or a bad file or tile"
              description: If they were held, the published layer is going stale.
              runbook_url: docs/runbooks.md#spatialinvalidgeometries
              command: spatial-health show --dataset 'parcels'
      - eval_time: 4m
        alertname: SpatialInvalidGeometries
        exp_alerts: []

  - name: extent warns, and is critical at the third batch
    interval: 1m
    input_series:
      - series: 'gis_check_breached{dataset="parcels", check="extent", metric="gis_spatial_extent_drift_meters"}'
        values: 0 1 1 1 0
      - series: 'gis_check_breach_streak{dataset="parcels", check="extent"}'
        values: 0 1 2 3 0
    alert_rule_test:
      - eval_time: 0m
        alertname: SpatialExtentDrift
        exp_alerts: []
      - eval_time: 2m
        alertname: SpatialExtentDrift
        exp_alerts:
          - exp_labels: {severity: warning, team: data-engineering, dataset: parcels}
            exp_annotations:
              summary: "parcels: a batch has moved, or has rows out of place"
              description: Unless the dataset only warns of this, the batch is held.
              runbook_url: docs/runbooks.md#spatialextentdrift
              command: spatial-health show --dataset 'parcels'
      - eval_time: 3m
        alertname: SpatialExtentDrift
        exp_alerts:
          - exp_labels: {severity: warning, team: data-engineering, dataset: parcels}
            exp_annotations:
              summary: "parcels: a batch has moved, or has rows out of place"
              description: Unless the dataset only warns of this, the batch is held.
              runbook_url: docs/runbooks.md#spatialextentdrift
              command: spatial-health show --dataset 'parcels'
          - exp_labels: {severity: critical, team: data-engineering, dataset: parcels}
            exp_annotations:
              summary: "parcels: three batches in a row have moved, or have rows out of place"
              description: If they were held, the published layer is going stale.
              runbook_url: docs/runbooks.md#spatialextentdrift
              command: spatial-health show --dataset 'parcels'
      - eval_time: 4m
        alertname: SpatialExtentDrift
        exp_alerts: []

  - name: volume warns, and is critical at the third batch
    interval: 1m
    input_series:
      - series: 'gis_check_breached{dataset="parcels", check="volume", metric="gis_etl_feature_count_ratio"}'
        values: 0 1 1 1 0
      - series: 'gis_check_breach_streak{dataset="parcels", check="volume"}'
        values: 0 1 2 3 0
    alert_rule_test:
      - eval_time: 0m
        alertname: SpatialVolumeAnomaly
        exp_alerts: []
      - eval_time: 2m
        alertname: SpatialVolumeAnomaly
        exp_alerts:
          - exp_labels: {severity: warning, team: data-engineering, dataset: parcels}
            exp_annotations:
              summary: "parcels: a batch has a row count far from the reference's"
              description: Unless the dataset only warns of this, the batch is held.
              runbook_url: docs/runbooks.md#spatialvolumeanomaly
              command: spatial-health show --dataset 'parcels'
      - eval_time: 3m
        alertname: SpatialVolumeAnomaly
        exp_alerts:
          - exp_labels: {severity: warning, team: data-engineering, dataset: parcels}
            exp_annotations:
              summary: "parcels: a batch has a row count far from the reference's"
              description: Unless the dataset only warns of this, the batch is held.
              runbook_url: docs/runbooks.md#spatialvolumeanomaly
              command: spatial-health show --dataset 'parcels'
          - exp_labels: {severity: critical, team: data-engineering, dataset: parcels}
            exp_annotations:
              summary: "parcels: three batches in a row have a row count far from the reference's"
              description: If they were held, the published layer is going stale.
              runbook_url: docs/runbooks.md#spatialvolumeanomaly
              command: spatial-health show --dataset 'parcels'
      - eval_time: 4m
        alertname: SpatialVolumeAnomaly
        exp_alerts: []

  - name: an index that is both missing and bypassed is one alert
    interval: 1m
    input_series:
      - series: 'gis_check_breached{dataset="parcels", check="index", metric="gis_spatial_index_breach_count"}'
        values: 0 1
      - series: 'gis_check_breached{dataset="parcels", check="index", metric="gis_spatial_index_utilization_ratio"}'
        values: 0 1
    alert_rule_test:
      - eval_time: 0m
        alertname: SpatialIndexUnhealthy
        exp_alerts: []
      - eval_time: 1m
        alertname: SpatialIndexUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, team: database, dataset: parcels}
            exp_annotations:
              summary: "parcels: a spatial index is missing, invalid or bypassed"
              description: Box queries read the whole table.
              runbook_url: docs/runbooks.md#spatialindexunhealthy
              command: spatial-health show --dataset 'parcels'

  - name: silence follows each dataset's own interval
    interval: 1m
    input_series:
      - series: 'gis_gate_last_run_timestamp_seconds{dataset="parcels"}'
        values: 0x20
      - series: 'gis_gate_expected_interval_seconds{dataset="parcels"}'
        values: 600x20
      - series: 'gis_gate_last_run_timestamp_seconds{dataset="roads"}'
        values: 0x20
      - series: 'gis_gate_expected_interval_seconds{dataset="roads"}'
        values: 86400x20
    alert_rule_test:
      - eval_time: 10m
        alertname: SpatialGateSilent
        exp_alerts: []
      - eval_time: 11m
        alertname: SpatialGateSilent
        exp_alerts:
          - exp_labels: {severity: critical, team: sre, dataset: parcels}
            exp_annotations:
              summary: "parcels: the gate has reached no verdict for 11m 0s"
              description: The pipeline has stopped, or the gate cannot check.
              runbook_url: docs/runbooks.md#spatialgatesilent
              command: spatial-health show --dataset 'parcels'
      - eval_time: 11m
        alertname: SpatialExporterDown
        exp_alerts: []

  - name: a configured dataset that never ran
    interval: 1m
    input_series:
      - series: 'gis_gate_runs_total{dataset="parcels", verdict="pass"}'
        values: 0x35 1
      - series: 'gis_ledger_up'
        values: 1x40
    alert_rule_test:
      - eval_time: 29m
        alertname: SpatialGateNeverRan
        exp_alerts: []
      - eval_time: 31m
        alertname: SpatialGateNeverRan
        exp_alerts:
          - exp_labels: {severity: critical, team: sre, dataset: parcels}
            exp_annotations:
              summary: "The gate has never run for parcels"
              description: The ledger has no run of it.
              runbook_url: docs/runbooks.md#spatialgateneverran
      - eval_time: 37m
        alertname: SpatialGateNeverRan
        exp_alerts: []

  - name: an empty ledger
    interval: 1m
    input_series:
      - series: 'gis_ledger_up'
        values: 1x40
    alert_rule_test:
      - eval_time: 31m
        alertname: SpatialGateNeverRan
        exp_alerts:
          - exp_labels: {severity: critical, team: sre}
            exp_annotations:
              summary: "The gate has never run"
              description: The ledger has no run of it.
              runbook_url: docs/runbooks.md#spatialgateneverran
      - eval_time: 31m
        alertname: SpatialLedgerDown
        exp_alerts: []
      - eval_time: 31m
        alertname: SpatialExporterDown
        exp_alerts: []

  - name: the ledger is down
    interval: 1m
    input_series:
      - series: 'gis_ledger_up'
        values: 0x40
    alert_rule_test:
      - eval_time: 2m
        alertname: SpatialLedgerDown
        exp_alerts:
          - exp_labels: {severity: critical, team: sre}
            exp_annotations:
              summary: "The exporter cannot read the ledger"
              description: No batch alert can fire, and gates that use the ledger cannot check.
              runbook_url: docs/runbooks.md#spatialledgerdown
      - eval_time: 31m
        alertname: SpatialGateNeverRan
        exp_alerts: []

  - name: the exporter is down
    interval: 1m
    input_series:
      - series: 'up{job="spatial-health"}'
        values: 1 0x5
      - series: 'gis_ledger_up'
        values: 1 stale
    alert_rule_test:
      - eval_time: 2m
        alertname: SpatialExporterDown
        exp_alerts: []
      - eval_time: 4m
        alertname: SpatialExporterDown
        exp_alerts:
          - exp_labels: {severity: critical, team: sre, job: spatial-health}
            exp_annotations:
              summary: "Prometheus gets no metrics from spatial-health"
              description: No batch alert can fire.
              runbook_url: docs/runbooks.md#spatialexporterdown

  - name: the exporter's target has vanished
    interval: 1m
    input_series:
      - series: 'gis_ledger_up'
        values: 1 stale
    alert_rule_test:
      - eval_time: 4m
        alertname: SpatialExporterDown
        exp_alerts:
          - exp_labels: {severity: critical, team: sre}
            exp_annotations:
              summary: "Prometheus gets no metrics from spatial-health"
              description: No batch alert can fire.
              runbook_url: docs/runbooks.md#spatialexporterdown

  - name: a check that no other alert names still reaches someone, and the others do not twice
    interval: 1m
    input_series:
      - series: 'gis_check_breached{dataset="parcels", check="heights", metric="gis_spatial_flat_ratio"}'
        values: 0 1 1 1 0
      - series: 'gis_check_breach_streak{dataset="parcels", check="heights"}'
        values: 0 1 2 3 0
      - series: 'gis_check_breached{dataset="roads", check="crs", metric="gis_spatial_crs_mismatch_count"}'
        values: 1x4
      - series: 'gis_check_breached{dataset="roads", check="volume", metric="gis_etl_feature_count_ratio"}'
        values: 1x4
    alert_rule_test:
      - eval_time: 0m
        alertname: SpatialCheckBreached
        exp_alerts: []
      - eval_time: 1m
        alertname: SpatialCheckBreached
        exp_alerts:
          - &heights_warning
            exp_labels: {severity: warning, team: data-engineering, dataset: parcels, check: heights}
            exp_annotations:
              summary: "parcels: a batch breached the heights check"
              description: Unless the dataset only warns of this, the batch is held.
              runbook_url: docs/runbooks.md#spatialcheckbreached
              command: spatial-health show --dataset 'parcels'
      - eval_time: 3m
        alertname: SpatialCheckBreached
        exp_alerts:
          - *heights_warning
          - exp_labels: {severity: critical, team: data-engineering, dataset: parcels, check: heights}
            exp_annotations:
              summary: "parcels: three batches in a row breached the heights check"
              description: If they were held, the published layer is going stale.
              runbook_url: docs/runbooks.md#spatialcheckbreached
              command: spatial-health show --dataset 'parcels'
      - eval_time: 4m
        alertname: SpatialCheckBreached
        exp_alerts: []

  - name: each check without an alert of its own has the general one, whatever the dataset is called
    interval: 1m
    input_series:
      - {series: "gis_check_breached{dataset=\"it's\", check='change', metric='gis_spatial_region_missing_ratio'}", values: 1x2}
      - {series: "gis_check_breached{dataset=\"it's\", check='duplicates', metric='gis_spatial_repeated_rows_ratio'}", values: 1x2}
      - {series: "gis_check_breached{dataset=\"it's\", check='attributes', metric='gis_spatial_column_fault_count'}", values: 1x2}
      - {series: "gis_check_breached{dataset=\"it's\", check='consistency', metric='gis_spatial_tile_fault_count'}", values: 1x2}
      - {series: "gis_check_breached{dataset=\"it's\", check='topology', metric='gis_spatial_topology_fault_ratio'}", values: 1x2}
      - {series: "gis_check_breached{dataset=\"it's\", check='region', metric='gis_spatial_outside_region_ratio'}", values: 1x2}
      - {series: "gis_check_breached{dataset=\"it's\", check='rules', metric='gis_spatial_rule_failed_ratio'}", values: 1x2}
    alert_rule_test:
      - eval_time: 1m
        alertname: SpatialCheckBreached
        exp_alerts:
          - exp_labels: {severity: warning, team: data-engineering, dataset: "it's", check: change}
            exp_annotations:
              summary: "it's: a batch breached the change check"
              <<: &general
                description: Unless the dataset only warns of this, the batch is held.
                runbook_url: docs/runbooks.md#spatialcheckbreached
                command: spatial-health show --dataset 'it'\''s'
          - exp_labels: {severity: warning, team: data-engineering, dataset: "it's", check: duplicates}
            exp_annotations: {<<: *general, summary: "it's: a batch breached the duplicates check"}
          - exp_labels: {severity: warning, team: data-engineering, dataset: "it's", check: attributes}
            exp_annotations: {<<: *general, summary: "it's: a batch breached the attributes check"}
          - exp_labels: {severity: warning, team: data-engineering, dataset: "it's", check: consistency}
            exp_annotations: {<<: *general, summary: "it's: a batch breached the consistency check"}
          - exp_labels: {severity: warning, team: data-engineering, dataset: "it's", check: topology}
            exp_annotations: {<<: *general, summary: "it's: a batch breached the topology check"}
          - exp_labels: {severity: warning, team: data-engineering, dataset: "it's", check: region}
            exp_annotations: {<<: *general, summary: "it's: a batch breached the region check"}
          - exp_labels: {severity: warning, team: data-engineering, dataset: "it's", check: rules}
            exp_annotations: {<<: *general, summary: "it's: a batch breached the rules check"}
