# promtool test rules rules_test.yml
# Each case has a series that must fire, and a healthy series or time that must not.
rule_files: [rules.yml]
tests:
  - name: an incident fires at once, keeps its identity when its kind changes, and ends
    interval: 1m
    input_series:
      - {series: 'lacuna_incident_score{id="1",kind="surge",severity="critical",origin="ams",destination="*"}', values: _ 9 stale}
      - {series: 'lacuna_incident_score{id="1",kind="fan-out",severity="critical",origin="ams",destination="*"}', values: _ _ 12 stale}
    alert_rule_test:
      - {eval_time: 0m, alertname: LacunaIncident}
      - eval_time: 2m
        alertname: LacunaIncident
        exp_alerts:
          - exp_labels: {severity: critical, origin: ams, destination: "*"}
            exp_annotations: {summary: "Traffic from ams to * is anomalous (fan-out, score 12.0)"}
      - {eval_time: 3m, alertname: LacunaIncident}

  - name: silent and never-seen exporters, unless in maintenance
    interval: 1m
    input_series:
      - {series: 'lacuna_exporter_last_seen_timestamp_seconds{exporter="well"}', values: 1+60x20}
      - {series: 'lacuna_exporter_last_seen_timestamp_seconds{exporter="silent"}', values: 60x20}
      - {series: 'lacuna_exporter_last_seen_timestamp_seconds{exporter="unheard"}', values: 0x20}
      - {series: 'lacuna_exporter_last_seen_timestamp_seconds{exporter="in-repair"}', values: 60x20}
      - {series: 'lacuna_exporter_last_seen_timestamp_seconds{exporter="in-repair",instance="edge"}', values: 60x20}
      - {series: 'lacuna_exporter_maintenance{exporter="in-repair"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: LacunaExporterSilent}
      - {eval_time: 5m, alertname: LacunaExporterNeverSeen}
      - eval_time: 11m
        alertname: LacunaExporterSilent
        exp_alerts:
          - exp_labels: {severity: warning, exporter: silent}
            exp_annotations: {summary: silent has sent nothing for 10m 0s; its traffic is estimated}
      - eval_time: 11m
        alertname: LacunaExporterNeverSeen
        exp_alerts:
          - exp_labels: {severity: warning, exporter: unheard}
            exp_annotations: {summary: "unheard is configured, but has not been heard since Lacuna started"}

  - name: feeds that lose, delay or repeat records, or lack templates
    interval: 1m
    input_series:
      - {series: 'lacuna_feed_records_total{exporter="bad"}', values: 0+750x70}
      - {series: 'lacuna_feed_lost_records_total{exporter="bad"}', values: 0+250x70}
      - {series: 'lacuna_feed_records_total{exporter="well"}', values: 0+990x70}
      - {series: 'lacuna_feed_lost_records_total{exporter="well"}', values: 0+10x70}
      - {series: 'lacuna_exporter_bytes_total{exporter="bad"}', values: 0+1000x70}
      - {series: 'lacuna_exporter_late_bytes_total{exporter="bad"}', values: 0+500x70}
      - {series: 'lacuna_exporter_bytes_total{exporter="well"}', values: 0+1000x70}
      - {series: 'lacuna_exporter_late_bytes_total{exporter="well"}', values: 0+10x70}
      - {series: 'lacuna_exporter_watched_flows_total{exporter="bad"}', values: 0+100x70}
      - {series: 'lacuna_exporter_repeated_flows_total{exporter="bad"}', values: 0+90x70}
      - {series: 'lacuna_exporter_watched_flows_total{exporter="well"}', values: 0+100x70}
      - {series: 'lacuna_exporter_repeated_flows_total{exporter="well"}', values: 0+1x70}
      - {series: 'lacuna_feed_missing_templates{exporter="bad"}', values: 1x70}
      - {series: 'lacuna_feed_missing_templates{exporter="well"}', values: 1x5 0x65}
    alert_rule_test:
      - eval_time: 65m
        alertname: LacunaRecordsLost
        exp_alerts:
          - exp_labels: {severity: warning, exporter: bad}
            exp_annotations: {summary: 25% of the records from bad do not arrive}
      - eval_time: 65m
        alertname: LacunaRecordsLate
        exp_alerts:
          - exp_labels: {severity: warning, exporter: bad}
            exp_annotations:
              summary: >-
                50% of the bytes from bad come after their bins closed;
                lower its active timeout, or raise window.lateness
      - eval_time: 65m
        alertname: LacunaTrafficCountedTwice
        exp_alerts:
          - exp_labels: {severity: warning, exporter: bad}
            exp_annotations: {summary: bad reports flows that were counted already; set edge_interfaces}
      - eval_time: 31m
        alertname: LacunaTemplatesMissing
        exp_alerts:
          - exp_labels: {severity: warning, exporter: bad}
            exp_annotations: {summary: bad sends data but not its templates}

  - name: lasting drops fire, one burst does not; a lost bin always does
    interval: 1m
    input_series:
      - {series: 'lacuna_socket_drops_total{listener="a",socket="0"}', values: 0+5x20}
      - {series: 'lacuna_socket_drops_total{listener="b",socket="0"}', values: 0 500x20}
      - {series: 'lacuna_bins_dropped_total{instance="a"}', values: 0x5 1x15}
      - {series: 'lacuna_bins_dropped_total{instance="b"}', values: 0x20}
    alert_rule_test:
      - eval_time: 12m
        alertname: LacunaDatagramsDropped
        exp_alerts:
          - exp_labels: {severity: warning, listener: a}
            exp_annotations: {summary: The kernel drops datagrams for a}
      - eval_time: 12m
        alertname: LacunaBinsDropped
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: Lacuna has lost closed bins}

  - name: a server that stays down and a query that stays faulty, but not one failed request
    interval: 1m
    input_series:
      - {series: 'lacuna_prometheus_up{query="1",server="a:9090"}', values: 1 0x15}
      - {series: 'lacuna_prometheus_up{query="2",server="b:9090"}', values: 1x10 0 0 1x4}
      - {series: 'lacuna_prometheus_query_faulty{query="1",server="a:9090"}', values: 0x10 1 1 0x4}
      - {series: 'lacuna_prometheus_query_faulty{query="2",server="b:9090"}', values: 1x15}
    alert_rule_test:
      - eval_time: 12m
        alertname: LacunaPrometheusDown
        exp_alerts:
          - exp_labels: {severity: warning, query: "1", server: "a:9090"}
            exp_annotations: {summary: "a:9090 does not answer query 1, so its pairs are not being watched"}
      - eval_time: 12m
        alertname: LacunaQueryFaulty
        exp_alerts:
          - exp_labels: {severity: warning, query: "2", server: "b:9090"}
            exp_annotations: {summary: "Query 2 at b:9090 needs mending; Lacuna's log says how"}

  - name: shedding fires while it goes on, and then ends
    interval: 1m
    input_series:
      - {series: 'lacuna_memory_shed_total{what="pairs"}', values: 0x5 40x25}
      - {series: 'lacuna_memory_shed_total{what="bins"}', values: 3x30}
    alert_rule_test:
      - eval_time: 7m
        alertname: LacunaMemoryShedding
        exp_alerts:
          - exp_labels: {severity: warning, what: pairs}
            exp_annotations: {summary: "The model has reached model.memory, and sheds pairs"}
      - {eval_time: 25m, alertname: LacunaMemoryShedding}

  - name: Lacuna is down, and then not scraped at all
    interval: 1m
    input_series:
      - {series: 'up{job="lacuna",instance="a"}', values: 1 1 0 0 0 0 stale}
    alert_rule_test:
      - {eval_time: 3m, alertname: LacunaDown}
      - eval_time: 5m
        alertname: LacunaDown
        exp_alerts:
          - exp_labels: {severity: critical, job: lacuna, instance: a}
            exp_annotations: &down {summary: "Lacuna cannot be scraped, so traffic is not being watched"}
      - eval_time: 10m
        alertname: LacunaDown
        exp_alerts:
          - {exp_labels: {severity: critical, job: lacuna}, exp_annotations: *down}

  - name: a stale model, and an analysis that has stopped
    interval: 1m
    input_series:
      - {series: 'lacuna_bin_width_seconds{instance="a"}', values: 60x800}
      - {series: 'lacuna_flow_lateness_seconds{instance="a"}', values: 120x800}
      - {series: 'lacuna_last_bin_timestamp_seconds{instance="a"}', values: 0+60x779 46800x20}
      - {series: 'lacuna_last_refit_timestamp_seconds{instance="a",measure="bytes"}', values: 0x800}
      - {series: 'lacuna_last_refit_timestamp_seconds{instance="a",measure="packets"}', values: 0+60x800}
      - {series: 'lacuna_model_rank{instance="a",measure="bytes"}', values: 8x800}
      - {series: 'lacuna_model_rank{instance="a",measure="packets"}', values: 8x800}
      - {series: 'lacuna_model_warming_up{instance="a",measure="bytes"}', values: 0x800}
      - {series: 'lacuna_model_warming_up{instance="a",measure="packets"}', values: 0x800}
    alert_rule_test:
      - {eval_time: 11h, alertname: LacunaModelStale}
      - {eval_time: 13h, alertname: LacunaAnalysisBehind}
      - eval_time: 13h
        alertname: LacunaModelStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, measure: bytes}
            exp_annotations: {summary: The bytes model is no longer being refitted}
      - eval_time: 13h20m
        alertname: LacunaAnalysisBehind
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: The last bin that Lacuna analysed began 20m 0s ago}

  - name: faults that Lacuna reports of itself
    interval: 1m
    input_series:
      - {series: 'lacuna_gpu_failures_total{measure="bytes"}', values: 0x5 1x10}
      - {series: 'lacuna_state_failing', values: 0x5 1x10}
      - {series: 'lacuna_state_durable', values: 1x15}
      - {series: 'lacuna_notifications_failing{kind="webhook",receiver="chat:443"}', values: 0x5 1x10}
      - {series: 'lacuna_config_reload_failed', values: 0x5 1x10}
      - {series: 'lacuna_edge_behind{edge="west"}', values: 0x5 1x10}
      - {series: 'lacuna_edge_refused{edge="west"}', values: 0x5 1x10}
      - {series: 'lacuna_cluster_connected', values: 1x5 0x10}
      - {series: 'lacuna_cluster_spool_age_seconds', values: 0 0 60 0 60 300+60x10}
      - {series: 'lacuna_gpu_unusable', values: 0x5 1x10}
      - {series: 'lacuna_cluster_unshared_commands', values: 0 1 0 0 0 0 1x10}
      - {series: 'lacuna_alarms_suppressed_total{reason="limit"}', values: 0x5 1x10}
      - {series: 'lacuna_alarms_suppressed_total{reason="habit"}', values: 0+1x15}
      - {series: 'lacuna_state_files_set_aside_total', values: 0x15}
      - {series: 'lacuna_state_damaged_values_total', values: 0x5 1x10}
    promql_expr_test:
      - {expr: 'ALERTS{alertname!="LacunaDown"}', eval_time: 5m}
      - expr: count by (alertname) (ALERTS{alertstate="firing",alertname!="LacunaDown"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="LacunaGpuFailed"}', value: 1}
          - {labels: '{alertname="LacunaStateNotSaved"}', value: 1}
          - {labels: '{alertname="LacunaNotificationsFailing"}', value: 1}
          - {labels: '{alertname="LacunaReloadFailed"}', value: 1}
          - {labels: '{alertname="LacunaEdgeBehind"}', value: 1}
          - {labels: '{alertname="LacunaEdgeRefused"}', value: 1}
          - {labels: '{alertname="LacunaBrokersUnreachable"}', value: 1}
          - {labels: '{alertname="LacunaSpoolStale"}', value: 1}
          - {labels: '{alertname="LacunaGpuUnusable"}', value: 1}
          - {labels: '{alertname="LacunaCommandsUnshared"}', value: 1}
          - {labels: '{alertname="LacunaIncidentsDropped"}', value: 1}
          - {labels: '{alertname="LacunaStateDamaged"}', value: 1}
