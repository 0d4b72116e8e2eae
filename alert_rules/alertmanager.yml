route:
  receiver: sre  # whatever names no team
  group_by: [alertname, dataset]
  # Well under the minute for which a bad batch alerts when a good one has already followed it.
  group_wait: 5s
  group_interval: 30s
  repeat_interval: 4h
  routes:
    # One line for each `owner` of the config file. With `continue`, the alert's team hears of it too.
    - {receiver: cadastre, matchers: [owner="cadastre"], continue: true}
    - {receiver: water, matchers: [owner="water"], continue: true}
    - {receiver: sre, matchers: [team="sre"]}
    - {receiver: gis-platform, matchers: [team="gis-platform"]}
    - {receiver: data-engineering, matchers: [team="data-engineering"]}
    - {receiver: database, matchers: [team="database"]}

inhibit_rules:
  - source_matchers: [severity="critical"]
    target_matchers: [severity="warning"]
    equal: [alertname, dataset, check]

# Each posts to deploy/alert_log.py. Put the teams' own pagers and chat rooms in their place.
receivers:
  - name: cadastre
    webhook_configs: [{url: "http://alert-log:9099/cadastre"}]
  - name: water
    webhook_configs: [{url: "http://alert-log:9099/water"}]
  - name: gis-platform
    webhook_configs: [{url: "http://alert-log:9099/gis-platform"}]
  - name: data-engineering
    webhook_configs: [{url: "http://alert-log:9099/data-engineering"}]
  - name: database
    webhook_configs: [{url: "http://alert-log:9099/database"}]
  - name: sre
    webhook_configs: [{url: "http://alert-log:9099/sre"}]
