global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [dorami/alerts.yml]

scrape_configs:
  - job_name: dorami
    scheme: https
    tls_config: {ca_file: /run/dorami/ca.pem}
    authorization: {credentials_file: /run/dorami/metrics.token}
    static_configs:
      - targets: ["coordinator-a:7420", "coordinator-b:7420"]
