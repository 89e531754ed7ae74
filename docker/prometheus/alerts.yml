# They expect the scrape job to be named dorami. docs/metrics.md says what to do about each.
groups:
  - name: dorami
    rules:
      - record: region:dorami_worker_slots:count
        expr: count without (worker) (dorami_worker_slots)

      - alert: DoramiCoordinatorDown
        expr: up{job="dorami"} == 0 or absent(up{job="dorami"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Prometheus can't scrape the coordinator.

      - alert: DoramiNoLeader
        expr: max by (job) (dorami_leader) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No coordinator leads, so no task is placed and no job is taken.

      - alert: DoramiLeaderKeepsChanging
        expr: sum by (job) (increase(dorami_leader_terms_total[15m])) >= 4
        labels: {severity: warning}
        annotations:
          summary: The lead has been taken at least four times in 15 minutes.

      # A worker's series end when it leaves, whether it was drained or killed. A failed scrape or a change of leader
      # ends them too, and a recreated container has a new name, so none of those counts.
      - alert: DoramiWorkerGone
        expr: |
          (max_over_time(dorami_worker_slots[15m]) unless dorami_worker_slots)
          and on (job, instance) dorami_leader == 1
          unless ignoring (worker)
            region:dorami_worker_slots:count >= max_over_time(region:dorami_worker_slots:count[15m])
        for: 15s
        labels: {severity: warning}
        annotations:
          summary: Worker {{ $labels.worker }} has left region {{ $labels.region }}, and none has replaced it.

      - alert: DoramiWorkersKeepGettingLost
        expr: increase(dorami_workers_expired_total[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: Workers were lost without a drain at least three times in 15 minutes.

      - alert: DoramiWorkerSuspect
        expr: dorami_workers{state="suspect"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A worker is set aside, and `dorami workers` says why.

      - alert: DoramiLinkSlow
        expr: dorami_worker_rtt_seconds > 2 * min_over_time(dorami_worker_rtt_seconds[1h]) + 0.02
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The round trip to {{ $labels.worker }} has more than doubled, to {{ $value | humanizeDuration }}.

      # An old backlog alone is only a long job.
      - alert: DoramiBacklogStalled
        expr: |
          dorami_backlog_oldest_age_seconds > 600
          and max_over_time(dorami_tasks_running[10m]) == 0
          and increase(dorami_task_duration_seconds_count[10m]) == 0
        labels: {severity: critical}
        annotations:
          summary: Tasks are waiting, and none has run for 10 minutes.

      - alert: DoramiTasksFailing
        expr: |
          sum without (state) (increase(dorami_tasks_total{state="failed"}[10m]))
          / sum without (state) (increase(dorami_tasks_total{state=~"succeeded|failed"}[10m])) > 0.1
          and sum without (state) (increase(dorami_tasks_total{state="failed"}[10m])) >= 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of tasks fail."

      - alert: DoramiStoreUnwritable
        expr: dorami_store_writable == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The coordinator's disk is full or failing, so it refuses new jobs.

      - alert: DoramiCommitsSlow
        expr: histogram_quantile(0.99, rate(dorami_commit_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One commit in 100 takes over 250 ms, and every submit and result waits for one.
