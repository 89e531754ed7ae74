# promtool test rules tests/deploy/alerts_test.yml
rule_files: [../../docker/prometheus/alerts.yml]
evaluation_interval: 15s

tests:
  - name: a failed scrape is the coordinator's alert, and no worker's
    interval: 1m
    input_series:
      - {series: 'up{job="dorami"}', values: 1 1 0 0 0 1}
      - {series: 'dorami_leader{job="dorami"}', values: 1 1 stale _ _ 1}
      - {series: 'dorami_worker_slots{job="dorami", worker="a", region="eu"}', values: 4 4 stale _ _ 4}
    alert_rule_test:
      - {eval_time: 2m30s, alertname: DoramiCoordinatorDown}
      - eval_time: 4m
        alertname: DoramiCoordinatorDown
        exp_alerts: &down
          - exp_labels: {severity: critical, job: dorami}
            exp_annotations: {summary: Prometheus can't scrape the coordinator.}
      - {eval_time: 4m, alertname: DoramiWorkerGone}
      - {eval_time: 5m, alertname: DoramiCoordinatorDown}

  - name: a scrape job of another name does not pass in silence
    interval: 1m
    input_series:
      - {series: 'up{job="scheduler"}', values: 1x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: DoramiCoordinatorDown, exp_alerts: *down}

  - name: a failover is no alert, and having no leader is
    interval: 1m
    input_series:
      - {series: 'dorami_leader{job="dorami", instance="a"}', values: 1 1 0x6}
      - {series: 'dorami_leader{job="dorami", instance="b"}', values: 0 0 1 1 1 0 0 0}
      - {series: 'dorami_worker_slots{job="dorami", instance="a", worker="w", region="eu"}', values: 4 4 stale}
      - {series: 'dorami_worker_slots{job="dorami", instance="b", worker="w", region="eu"}', values: _ _ 4 4 4 stale}
    alert_rule_test:
      - {eval_time: 4m, alertname: DoramiWorkerGone}
      - {eval_time: 4m, alertname: DoramiNoLeader}
      - {eval_time: 6m, alertname: DoramiWorkerGone}
      - eval_time: 6m
        alertname: DoramiNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: dorami}
            exp_annotations: {summary: "No coordinator leads, so no task is placed and no job is taken."}

  - name: one failover is not a pattern
    interval: 1m
    input_series:
      - {series: 'dorami_leader_terms_total{job="dorami", instance="a"}', values: 1x35 2 2 3 3 3}
      - {series: 'dorami_leader_terms_total{job="dorami", instance="b"}', values: 0x15 1x20 2 2 3 3}
    alert_rule_test:
      - {eval_time: 20m, alertname: DoramiLeaderKeepsChanging}
      - eval_time: 40m
        alertname: DoramiLeaderKeepsChanging
        exp_alerts:
          - exp_labels: {severity: warning, job: dorami}
            exp_annotations: {summary: The lead has been taken at least four times in 15 minutes.}

  - name: workers that leave are named for 15 minutes, unless they are replaced
    interval: 1m
    input_series:
      - {series: 'dorami_leader{job="dorami"}', values: 1x20}
      - {series: 'dorami_worker_slots{job="dorami", worker="alone", region="asia"}', values: 4 4 stale}
      - {series: 'dorami_worker_slots{job="dorami", worker="stays", region="eu"}', values: 4x20}
      - {series: 'dorami_worker_slots{job="dorami", worker="leaves", region="eu"}', values: 4 4 stale}
      - {series: 'dorami_worker_slots{job="dorami", worker="old", region="us"}', values: 4 4 stale}
      - {series: 'dorami_worker_slots{job="dorami", worker="new", region="us"}', values: _ _ 4x18}
    alert_rule_test:
      - {eval_time: 1m30s, alertname: DoramiWorkerGone}
      - eval_time: 3m
        alertname: DoramiWorkerGone
        exp_alerts:
          - exp_labels: {severity: warning, job: dorami, worker: alone, region: asia}
            exp_annotations: {summary: "Worker alone has left region asia, and none has replaced it."}
          - exp_labels: {severity: warning, job: dorami, worker: leaves, region: eu}
            exp_annotations: {summary: "Worker leaves has left region eu, and none has replaced it."}
      - {eval_time: 17m, alertname: DoramiWorkerGone}

  - name: one loss is not a pattern
    interval: 1m
    input_series:
      - {series: dorami_workers_expired_total, values: 0x15 1x20 2 3 4 4}
    alert_rule_test:
      - {eval_time: 20m, alertname: DoramiWorkersKeepGettingLost}
      - eval_time: 40m
        alertname: DoramiWorkersKeepGettingLost
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Workers were lost without a drain at least three times in 15 minutes.}

  - name: a worker that stays suspect
    interval: 1m
    input_series:
      - {series: 'dorami_workers{state="suspect"}', values: 0 1 0 1x6}
      - {series: 'dorami_workers{state="ready"}', values: 3x9}
    alert_rule_test:
      - {eval_time: 7m, alertname: DoramiWorkerSuspect}
      - eval_time: 9m
        alertname: DoramiWorkerSuspect
        exp_alerts:
          - exp_labels: {severity: warning, state: suspect}
            exp_annotations: {summary: "A worker is set aside, and `dorami workers` says why."}

  - name: a link that turns slow, and not one that is far or merely noisy
    interval: 1m
    input_series:
      - {series: 'dorami_worker_rtt_seconds{worker="far"}', values: 0.3x12}
      - {series: 'dorami_worker_rtt_seconds{worker="near"}', values: 0.001x3 0.009x8}
      - {series: 'dorami_worker_rtt_seconds{worker="slowed"}', values: 0.08x3 0.25x8}
    alert_rule_test:
      - eval_time: 10m
        alertname: DoramiLinkSlow
        exp_alerts:
          - exp_labels: {severity: warning, worker: slowed}
            exp_annotations: {summary: "The round trip to slowed has more than doubled, to 250ms."}

  - name: a stalled backlog, and not a long task or tasks too short to be seen running
    interval: 1m
    input_series:
      - {series: 'dorami_backlog_oldest_age_seconds{instance="stalled"}', values: 0+60x12}
      - {series: 'dorami_tasks_running{instance="stalled"}', values: 0x12}
      - {series: 'dorami_task_duration_seconds_count{instance="stalled"}', values: 7x12}
      - {series: 'dorami_backlog_oldest_age_seconds{instance="long"}', values: 0+60x12}
      - {series: 'dorami_tasks_running{instance="long"}', values: 1x12}
      - {series: 'dorami_task_duration_seconds_count{instance="long"}', values: 7x12}
      - {series: 'dorami_backlog_oldest_age_seconds{instance="short"}', values: 0+60x12}
      - {series: 'dorami_tasks_running{instance="short"}', values: 0x12}
      - {series: 'dorami_task_duration_seconds_count{instance="short"}', values: 0+100x12}
    alert_rule_test:
      - {eval_time: 9m, alertname: DoramiBacklogStalled}
      - eval_time: 12m
        alertname: DoramiBacklogStalled
        exp_alerts:
          - exp_labels: {severity: critical, instance: stalled}
            exp_annotations: {summary: "Tasks are waiting, and none has run for 10 minutes."}

  - name: many failures, and not a lone one or a small share
    interval: 1m
    input_series:
      - {series: 'dorami_tasks_total{instance="bad", state="failed"}', values: 0+10x20}
      - {series: 'dorami_tasks_total{instance="bad", state="succeeded"}', values: 0+30x20}
      - {series: 'dorami_tasks_total{instance="bad", state="cancelled"}', values: 0+1000x20}
      - {series: 'dorami_tasks_total{instance="busy", state="failed"}', values: 0+10x20}
      - {series: 'dorami_tasks_total{instance="busy", state="succeeded"}', values: 0+1000x20}
      - {series: 'dorami_tasks_total{instance="quiet", state="failed"}', values: 0x12 1x7}
      - {series: 'dorami_tasks_total{instance="quiet", state="succeeded"}', values: 0x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: DoramiTasksFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: 25% of tasks fail.}

  - name: a store that can't be written
    interval: 1m
    input_series:
      - {series: dorami_store_writable, values: 1 0 0 1}
    alert_rule_test:
      - eval_time: 2m
        alertname: DoramiStoreUnwritable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The coordinator's disk is full or failing, so it refuses new jobs."}
      - {eval_time: 3m, alertname: DoramiStoreUnwritable}

  - name: slow commits
    interval: 1m
    input_series:
      - {series: 'dorami_commit_duration_seconds_bucket{instance="slow", le="0.25"}', values: 0+90x15}
      - {series: 'dorami_commit_duration_seconds_bucket{instance="slow", le="1"}', values: 0+100x15}
      - {series: 'dorami_commit_duration_seconds_bucket{instance="slow", le="+Inf"}', values: 0+100x15}
      - {series: 'dorami_commit_duration_seconds_bucket{instance="quick", le="0.25"}', values: 0+100x15}
      - {series: 'dorami_commit_duration_seconds_bucket{instance="quick", le="+Inf"}', values: 0+100x15}
    alert_rule_test:
      - eval_time: 15m
        alertname: DoramiCommitsSlow
        exp_alerts:
          - exp_labels: {severity: warning, instance: slow}
            exp_annotations: {summary: "One commit in 100 takes over 250 ms, and every submit and result waits for one."}
