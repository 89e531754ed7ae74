# The options of `dorami coordinator --help`, with _ for -.
data: /var/lib/dorami

# This host alone. To let others join, use 0.0.0.0:7420 or one address.
listen: 127.0.0.1:7420

# Names that curl and Prometheus may use, beside the host name. Workers and the dorami command need none.
# san: [dorami.example.com]

# retain: 30d
# log_format: json
