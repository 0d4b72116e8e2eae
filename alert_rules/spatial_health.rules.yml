# No threshold is repeated here. The gate compares each batch with its dataset's own, and the exporter
# says which were breached. Each rule keeps the label `owner`, for Alertmanager to route by.
groups:
  - name: spatial-health-batches
    interval: 15s
    rules:
      # The latest batch is past a limit; or some batch went past it, which Prometheus first saw
      # within the last minute. The second half catches a bad batch that a good one followed
      # between two scrapes. Its age limit keeps old breaches quiet when Prometheus restarts.
      - record: dataset_metric:gis_breach:recent
        expr: |
          max by (dataset, owner, check, metric) (
            gis_check_breached == 1
            or
            sgn(
              gis_check_last_breach_timestamp_seconds > time() - 3600
              unless on (dataset, check, metric)
              gis_check_last_breach_timestamp_seconds
                == gis_check_last_breach_timestamp_seconds offset 1m
            )
          )

      - alert: SpatialCrsMismatch
        expr: max by (dataset, owner) (dataset_metric:gis_breach:recent{check="crs"})
        labels: {severity: critical, team: gis-platform}
        annotations:
          summary: "{{ $labels.dataset }}: a batch is in a wrong or unknown CRS"
          description: Its features cannot be placed where they belong, so a person must act.
          runbook_url: docs/runbooks.md#spatialcrsmismatch
          # Quoted for a shell, whatever the dataset is called.
          command: &show >-
            spatial-health show --dataset '{{ $labels.dataset | reReplaceAll "'" "'\\''" }}'

      - alert: SpatialEmptyBatch
        expr: max by (dataset, owner) (dataset_metric:gis_breach:recent{metric="gis_etl_feature_count"})
        labels: {severity: critical, team: gis-platform}
        annotations:
          summary: "{{ $labels.dataset }}: a batch is empty, or has too few rows"
          description: The load delivered no rows, or fewer than the dataset's minimum.
          runbook_url: docs/runbooks.md#spatialemptybatch
          command: *show

      - alert: SpatialInvalidGeometries
        expr: max by (dataset, owner) (dataset_metric:gis_breach:recent{check="validity"})
        labels: {severity: warning, team: data-engineering}
        annotations:
          summary: "{{ $labels.dataset }}: a batch has too many bad geometries, or a bad file or tile"
          description: Unless the dataset only warns of this, the batch is held.
          runbook_url: docs/runbooks.md#spatialinvalidgeometries
          command: *show

      - alert: SpatialInvalidGeometries
        expr: |
          max by (dataset, owner) (dataset_metric:gis_breach:recent{check="validity"})
          and on (dataset) gis_check_breach_streak{check="validity"} >= 3
        labels: {severity: critical, team: data-engineering}
        annotations:
          summary: "{{ $labels.dataset }}: three batches in a row have too many bad geometries, or a bad file or tile"
          description: If they were held, the published layer is going stale.
          runbook_url: docs/runbooks.md#spatialinvalidgeometries
          command: *show

      - alert: SpatialExtentDrift
        expr: max by (dataset, owner) (dataset_metric:gis_breach:recent{check="extent"})
        labels: {severity: warning, team: data-engineering}
        annotations:
          summary: "{{ $labels.dataset }}: a batch has moved, or has rows out of place"
          description: Unless the dataset only warns of this, the batch is held.
          runbook_url: docs/runbooks.md#spatialextentdrift
          command: *show

      - alert: SpatialExtentDrift
        expr: |
          max by (dataset, owner) (dataset_metric:gis_breach:recent{check="extent"})
          and on (dataset) gis_check_breach_streak{check="extent"} >= 3
        labels: {severity: critical, team: data-engineering}
        annotations:
          summary: "{{ $labels.dataset }}: three batches in a row have moved, or have rows out of place"
          description: If they were held, the published layer is going stale.
          runbook_url: docs/runbooks.md#spatialextentdrift
          command: *show

      - alert: SpatialVolumeAnomaly
        expr: max by (dataset, owner) (dataset_metric:gis_breach:recent{metric="gis_etl_feature_count_ratio"})
        labels: {severity: warning, team: data-engineering}
        annotations:
          summary: "{{ $labels.dataset }}: a batch has a row count far from the reference's"
          description: Unless the dataset only warns of this, the batch is held.
          runbook_url: docs/runbooks.md#spatialvolumeanomaly
          command: *show

      - alert: SpatialVolumeAnomaly
        expr: |
          max by (dataset, owner) (dataset_metric:gis_breach:recent{metric="gis_etl_feature_count_ratio"})
          and on (dataset) gis_check_breach_streak{check="volume"} >= 3
        labels: {severity: critical, team: data-engineering}
        annotations:
          summary: "{{ $labels.dataset }}: three batches in a row have a row count far from the reference's"
          description: If they were held, the published layer is going stale.
          runbook_url: docs/runbooks.md#spatialvolumeanomaly
          command: *show

      - alert: SpatialIndexUnhealthy
        expr: max by (dataset, owner) (dataset_metric:gis_breach:recent{check="index"})
        labels: {severity: warning, team: database}
        annotations:
          summary: "{{ $labels.dataset }}: a spatial index is missing, invalid or bypassed"
          description: Box queries read the whole table.
          runbook_url: docs/runbooks.md#spatialindexunhealthy
          command: *show

      # Every breach that no alert above is for: the other checks, and those of plug-ins.
      - record: dataset_check:gis_other_breach:recent
        expr: |
          max by (dataset, owner, check) (
            dataset_metric:gis_breach:recent{
              check!~"crs|validity|extent|index", metric!~"gis_etl_feature_count(_ratio)?"
            }
          )

      - alert: SpatialCheckBreached
        expr: dataset_check:gis_other_breach:recent
        labels: {severity: warning, team: data-engineering}
        annotations:
          summary: "{{ $labels.dataset }}: a batch breached the {{ $labels.check }} check"
          description: Unless the dataset only warns of this, the batch is held.
          runbook_url: docs/runbooks.md#spatialcheckbreached
          command: *show

      - alert: SpatialCheckBreached
        expr: |
          dataset_check:gis_other_breach:recent
          and on (dataset, check) gis_check_breach_streak >= 3
        labels: {severity: critical, team: data-engineering}
        annotations:
          summary: "{{ $labels.dataset }}: three batches in a row breached the {{ $labels.check }} check"
          description: If they were held, the published layer is going stale.
          runbook_url: docs/runbooks.md#spatialcheckbreached
          command: *show

  - name: spatial-health-signals
    interval: 15s
    rules:
      - alert: SpatialGateSilent
        expr: |
          time() - max by (dataset, owner) (gis_gate_last_run_timestamp_seconds)
          > max by (dataset, owner) (gis_gate_expected_interval_seconds)
        labels: {severity: critical, team: sre}
        annotations:
          summary: "{{ $labels.dataset }}: the gate has reached no verdict for {{ $value | humanizeDuration }}"
          description: The pipeline has stopped, or the gate cannot check.
          runbook_url: docs/runbooks.md#spatialgatesilent
          command: *show

      - alert: SpatialGateNeverRan
        expr: |
          sum by (dataset, owner) (gis_gate_runs_total) == 0
          or
          (absent(gis_gate_last_run_timestamp_seconds) and on () max(gis_ledger_up) == 1
            unless on () gis_gate_runs_total)
        for: 30m
        labels: {severity: critical, team: sre}
        annotations:
          summary: "The gate has never run{{ with $labels.dataset }} for {{ . }}{{ end }}"
          description: The ledger has no run of it.
          runbook_url: docs/runbooks.md#spatialgateneverran

      - alert: SpatialLedgerDown
        expr: gis_ledger_up == 0
        for: 1m
        labels: {severity: critical, team: sre}
        annotations:
          summary: "The exporter cannot read the ledger"
          description: No batch alert can fire, and gates that use the ledger cannot check.
          runbook_url: docs/runbooks.md#spatialledgerdown

      - alert: SpatialExporterDown
        expr: |
          up{job="spatial-health"} == 0
          or
          absent({__name__=~"gis_ledger_up|gis_gate_last_run_timestamp_seconds"})
            unless on () up{job="spatial-health"} == 0
        for: 2m
        labels: {severity: critical, team: sre}
        annotations:
          summary: "Prometheus gets no metrics from spatial-health"
          description: No batch alert can fire.
          runbook_url: docs/runbooks.md#spatialexporterdown
