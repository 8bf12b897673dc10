# Prometheus alert rules. docs/monitoring.md says what to do about each.
groups:
  - name: tickwell
    rules:
      - alert: TickwellNodeDown
        expr: up{job="tickwell"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: TickwellAllNodesDown
        expr: absent(up{job="tickwell"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node answers, so no run starts

      - alert: TickwellPassesFailing
        expr: sum by (instance, cell, pass) (increase(tickwell_failed_passes_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: >-
            The pass {{ $labels.pass }} of {{ $labels.instance }} keeps failing in the cell
            {{ $labels.cell }}

      # A queue's lateness is left out: it is also the time that its workers take to ask.
      - alert: TickwellRunsLate
        expr: >
          histogram_quantile(0.99, sum by (le, target_type) (
            rate(tickwell_lateness_seconds_bucket{target_type!="queue"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1 % of {{ $labels.target_type }} attempts start more than a second late"

      - alert: TickwellBacklogGrowing
        expr: >
          max by (cell) (tickwell_backlog_runs) > 1000
          and max by (cell) (deriv(tickwell_backlog_runs[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Runs fall due in the cell {{ $labels.cell }} faster than they start"

      - alert: TickwellQueueWithoutWorkers
        expr: max(tickwell_queues_without_workers) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Runs are due in {{ $value }} queue(s) that no worker serves"

      - alert: TickwellLeasesLost
        expr: sum(increase(tickwell_lost_leases_total[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Holders keep losing their leases, so targets may see runs twice

      - alert: TickwellAttemptsFailing
        expr: >
          sum(rate(tickwell_attempts_total{outcome=~"failed|timed_out|lost"}[10m]))
          / sum(rate(tickwell_attempts_total[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most attempts fail

      - alert: TickwellNoticesFailing
        expr: >
          sum(increase(tickwell_notice_attempts_total{outcome=~"failed|timed_out|lost"}[15m]))
          / sum(increase(tickwell_notice_attempts_total[15m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Most attempts to deliver a notice fail, so jobs' owners are not being told

      - alert: TickwellOutboxGrowing
        expr: >
          max by (cell) (tickwell_outbox_depth) > 1000
          and max by (cell) (deriv(tickwell_outbox_depth[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The relay of the cell {{ $labels.cell }} is behind, and Postgres is filling"

      - alert: TickwellQueriesStale
        expr: max(tickwell_read_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: History is more than a minute behind

      - alert: TickwellHistoryGap
        expr: sum(increase(tickwell_history_gaps_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: The event topic lost records, which the relay has sent again

      - alert: TickwellRecordsSetAside
        expr: sum by (role) (increase(tickwell_set_aside_records_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} went on without a record that it could not handle"

      - alert: TickwellApiFailing
        expr: >
          sum(rate(tickwell_http_requests_total{route=~"/v1/.*", status=~"5.."}[5m]))
          / sum(rate(tickwell_http_requests_total{route=~"/v1/.*"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5 % of API requests fail
