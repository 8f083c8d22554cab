# Alert rules for Spillway. Scrape every member, and one "spillway console" too: members exit when a job
# halts, and the console goes on reporting its state. All of them report the same group figures, hence max.
groups:
  - name: spillway
    rules:
      - alert: SpillwayHalted
        expr: max by (job_name) (spillway_state{state="halted"}) == 1
        labels: { severity: critical }
        annotations:
          summary: "The data has stopped {{ $labels.job_name }}"
          description: "`spillway status` names the limit and the row. Cure the cause or raise the limit, then start the members."
      - alert: SpillwayPaused
        expr: max by (job_name) (spillway_state{state="paused"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job_name }} is paused"
          description: "`spillway status` says why, and `spillway resume` lets it go on."
      - alert: SpillwayStalled
        expr: max by (job_name) (spillway_state{state="stalled"}) == 1 or min by (job_name) (spillway_member_ready) == 0 or max by (job_name) (spillway_status_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job_name }} is waiting for a server"
          description: "`spillway status` and the members' logs say which. Members exit after outage_timeout."
      # Leave BATCH jobs out of this one, by job_name.
      - alert: SpillwayStopped
        expr: max by (job_name) (spillway_state{state="stopped"}) == 1 or (max by (job_name) (last_over_time(spillway_status_up[1h])) unless max by (job_name) (spillway_status_up))
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No member of {{ $labels.job_name }} is running"
          description: "The last lines of a member's log say why it exited."
      # These three are about one process, so they name it. The other members may be well.
      - alert: SpillwayJobFailed
        expr: max by (job_name, instance) (spillway_job_failed) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job_name }} has stopped on {{ $labels.instance }}"
          description: "The console and the process's log say why. Its other jobs go on."
      # A job that fails soon after each start may never be down for two minutes.
      - alert: SpillwayJobRestarting
        expr: max by (job_name, instance) (increase(spillway_job_restarts_total[15m])) > 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job_name }} keeps failing and starting again on {{ $labels.instance }}"
          description: "The process's log has the cause of each failure."
      - alert: SpillwayJobFileRefused
        expr: max by (file, instance) (spillway_job_file_refused) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.file }} is not in force on {{ $labels.instance }}"
          description: "The console and the log say why. An older version of the job may be running, and will not survive a restart."
      # It needs env.verify.every, or someone who runs "spillway verify".
      - alert: SpillwayTableDiffers
        expr: max by (job_name, table) (spillway_table_differences) > 0
        labels: { severity: critical }
        annotations:
          summary: "Table {{ $labels.table }} of {{ $labels.job_name }} differs from its topic"
          description: "`spillway verify` lists the rows, and mends them with --repair."
      - alert: SpillwayFallingBehind
        expr: >-
          sum by (job_name) (max by (job_name, topic, partition) (spillway_lag_messages)) > 100000
          and sum by (job_name) (max by (job_name, topic, partition) (deriv(spillway_lag_messages[15m]))) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job_name }} is {{ $value | humanize }} messages behind, and losing ground"
          description: "Long commits point at the database. Otherwise add members, up to the number of partitions."
      - alert: SpillwayBudgetNearlySpent
        expr: max by (job_name, stage, limit) (spillway_budget_used_ratio) >= 0.8
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job_name }} has used {{ $value | humanizePercentage }} of its {{ $labels.stage }} stage's {{ $labels.limit }}"
          description: "`spillway dlq stats` shows the causes."
      - alert: SpillwayLettersUnpublished
        expr: max by (job_name) (min_over_time(spillway_unpublished_letters[5m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Dead letters of {{ $labels.job_name }} are waiting for their topic or error table"
          description: "They are stored safely, and hold back the group's offsets until they are published."
      - alert: SpillwayLettersUnattended
        expr: max by (job_name) (spillway_pending_letters) > 0
        for: 1d
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.job_name }} has {{ $value }} dead letters, and its queue has not been empty for a day"
          description: "Replay or ignore them."
