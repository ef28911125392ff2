# Copy to /etc/grafana/provisioning/dashboards/.
apiVersion: 1
providers:
  - name: lacuna
    folder: Lacuna
    type: file
    options:
      path: /usr/share/lacuna/grafana/dashboards
