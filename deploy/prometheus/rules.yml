# Alerts for Lacuna. alerts.md in its manual says what to do about each.
# They expect its scrape job to be called "lacuna".
groups:
  - name: lacuna-traffic
    rules:
      # Leave this one out if Lacuna notifies Alertmanager itself.
      - alert: LacunaIncident
        expr: max without (id, kind) (lacuna_incident_score)
        annotations:
          summary: >-
            {{ if match "^(bytes|packets|value|)$" $labels.measure }}Traffic{{ else }}{{ title $labels.measure }}{{ end }}
            from {{ $labels.origin }} to {{ $labels.destination }} is anomalous
            ({{ with printf "lacuna_incident_score{origin=%q,destination=%q}" $labels.origin $labels.destination
            | query }}{{ . | first | label "kind" }}{{ end }}, score {{ $value | printf "%.1f" }})

      - alert: LacunaIncidentsDropped
        expr: increase(lacuna_alarms_suppressed_total{reason="limit"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: So many incidents are open that further alarms are being dropped

  # In a cluster, the analysers know an exporter's maintenance and the edges its health, so these join on its name.
  - name: lacuna-feeds
    rules:
      - alert: LacunaExporterSilent
        expr: >-
          time() - (lacuna_exporter_last_seen_timestamp_seconds > 0) > 300
          unless on (exporter) lacuna_exporter_maintenance
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.exporter }} has sent nothing for {{ $value | humanizeDuration }}; its traffic is estimated"
      - alert: LacunaExporterNeverSeen
        expr: lacuna_exporter_last_seen_timestamp_seconds == 0 unless on (exporter) lacuna_exporter_maintenance
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.exporter }} is configured, but has not been heard since Lacuna started"
      - alert: LacunaRecordsLost
        expr: >-
          rate(lacuna_feed_lost_records_total[10m])
          / (rate(lacuna_feed_records_total[10m]) + rate(lacuna_feed_lost_records_total[10m])) > 0.05
          unless on (exporter) lacuna_exporter_maintenance
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records from {{ $labels.exporter }} do not arrive"
      - alert: LacunaRecordsLate
        expr: >-
          rate(lacuna_exporter_late_bytes_total[1h]) / rate(lacuna_exporter_bytes_total[1h]) > 0.05
          unless on (exporter) lacuna_exporter_maintenance
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the bytes from {{ $labels.exporter }} come after their bins closed;
            lower its active timeout, or raise window.lateness
      - alert: LacunaTemplatesMissing
        expr: max_over_time(lacuna_feed_missing_templates[5m]) > 0 unless on (exporter) lacuna_exporter_maintenance
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.exporter }} sends data but not its templates"
      - alert: LacunaTrafficCountedTwice
        expr: >-
          rate(lacuna_exporter_repeated_flows_total[1h]) / rate(lacuna_exporter_watched_flows_total[1h]) > 0.2
          unless on (exporter) lacuna_exporter_maintenance
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.exporter }} reports flows that were counted already; set edge_interfaces"
      - alert: LacunaDatagramsDropped
        expr: sum without (socket) (rate(lacuna_socket_drops_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The kernel drops datagrams for {{ $labels.listener }}
      - alert: LacunaPrometheusDown
        expr: lacuna_prometheus_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.server }} does not answer query {{ $labels.query }}, so its pairs are not being watched"
      - alert: LacunaQueryFaulty
        expr: lacuna_prometheus_query_faulty == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Query {{ $labels.query }} at {{ $labels.server }} needs mending; Lacuna's log says how

  - name: lacuna-cluster
    rules:
      - alert: LacunaEdgeBehind
        expr: lacuna_edge_behind == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Bins close without the edge {{ $labels.edge }}; its traffic is estimated
      - alert: LacunaEdgeRefused
        expr: lacuna_edge_refused == 1
        labels: {severity: warning}
        annotations:
          summary: The bins of the edge {{ $labels.edge }} are refused; the analyser's log says why
      - alert: LacunaBrokersUnreachable
        expr: lacuna_cluster_connected == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Lacuna cannot use its NATS stream
      - alert: LacunaCommandsUnshared
        expr: lacuna_cluster_unshared_commands > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Verdicts or maintenance windows have not reached the other analysers
      - alert: LacunaSpoolStale
        expr: lacuna_cluster_spool_age_seconds > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: An edge's oldest unpublished bin has waited for {{ $value | humanizeDuration }}

  - name: lacuna-health
    rules:
      - alert: LacunaDown
        expr: up{job="lacuna"} == 0 or absent(up{job="lacuna"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Lacuna cannot be scraped, so traffic is not being watched
      - alert: LacunaBinsDropped
        expr: increase(lacuna_bins_dropped_total[15m]) > 0 or increase(lacuna_state_lost_bins_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Lacuna has lost closed bins
      - alert: LacunaAnalysisBehind
        expr: >-
          time() - lacuna_last_bin_timestamp_seconds
          > 3 * lacuna_bin_width_seconds + lacuna_flow_lateness_seconds + 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The last bin that Lacuna analysed began {{ $value | humanizeDuration }} ago
      - alert: LacunaModelStale
        expr: >-
          (
            lacuna_last_bin_timestamp_seconds - on (instance, job) group_right () lacuna_last_refit_timestamp_seconds
            > on (instance, job) group_left () clamp_min(24 * lacuna_bin_width_seconds, 12 * 3600)
          )
          and lacuna_model_rank > 0 and lacuna_model_warming_up == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.measure }} model is no longer being refitted
      - alert: LacunaMemoryShedding
        expr: increase(lacuna_memory_shed_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The model has reached model.memory, and sheds {{ $labels.what }}
      - alert: LacunaGpuFailed
        expr: lacuna_gpu_failures_total > 0
        labels: {severity: warning}
        annotations:
          summary: The GPU failed, and the CPU has taken over its work on {{ $labels.measure }}
      - alert: LacunaGpuUnusable
        expr: lacuna_gpu_unusable == 1
        labels: {severity: warning}
        annotations:
          summary: The machine has an NVIDIA card that Lacuna cannot use, so it runs on the CPU
      - alert: LacunaStateDamaged
        expr: lacuna_state_files_set_aside_total > 0 or lacuna_state_damaged_values_total > 0
        labels: {severity: warning}
        annotations:
          summary: Part of Lacuna's state was damaged, and is lost
      - alert: LacunaStateNotSaved
        expr: lacuna_state_failing == 1 or lacuna_state_durable == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Lacuna cannot save its state, and a restart would lose history
      - alert: LacunaNotificationsFailing
        expr: lacuna_notifications_failing == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Lacuna cannot notify the {{ $labels.kind }} at {{ $labels.receiver }}
      - alert: LacunaReloadFailed
        expr: lacuna_config_reload_failed == 1
        labels: {severity: warning}
        annotations:
          summary: Lacuna refused its new configuration, and would not start with it
