# The options of `dorami worker --help`, with _ for -.
data: /var/lib/dorami-worker

join: https://127.0.0.1:7420

# A copy of the coordinator's file:
#   install -m 640 -g dorami-worker worker.token /etc/dorami/worker.token
token_file: /etc/dorami/worker.token

# region: eu-west
# slots: 8
# labels: {disk: ssd}
# log_format: json

# If you raise this, raise the unit's TimeoutStopSec by as much.
grace: 30s
