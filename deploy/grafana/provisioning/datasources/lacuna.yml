# Copy to /etc/grafana/provisioning/datasources/, unless Grafana already knows the Prometheus that scrapes Lacuna.
apiVersion: 1
datasources:
  - name: Prometheus for Lacuna
    uid: lacuna-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
