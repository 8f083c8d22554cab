# The test puts this file beside the rules.
rule_files: [prometheus-alerts.yml]
tests:
  - name: one alert for the group, however many report it
    interval: 1m
    input_series:
      - { series: 'spillway_state{job_name="orders", instance="a", state="halted"}', values: "0 0 1" }
      - { series: 'spillway_state{job_name="orders", instance="b", state="halted"}', values: "0 0 1" }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 1m }
      - { expr: ALERTS, eval_time: 2m, exp_samples: [{ labels: 'ALERTS{alertname="SpillwayHalted", alertstate="firing", job_name="orders", severity="critical"}', value: 1 }] }
  - name: members that have all exited are missed
    interval: 1m
    input_series:
      - { series: 'spillway_status_up{job_name="orders", instance="a"}', values: "1 1 stale" }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 1m }
      - { expr: ALERTS, eval_time: 5m, exp_samples: [{ labels: 'ALERTS{alertname="SpillwayStopped", alertstate="firing", job_name="orders", severity="critical"}', value: 1 }] }
  - name: one alert for a table that differs, until it is right again
    interval: 1m
    input_series:
      - { series: 'spillway_table_differences{job_name="shop", instance="a", table="orders"}', values: "0 3 0" }
      - { series: 'spillway_table_differences{job_name="shop", instance="b", table="orders"}', values: "0 3 0" }
      - { series: 'spillway_table_differences{job_name="shop", instance="a", table="cards"}', values: "0 0 0" }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 0m }
      - { expr: ALERTS, eval_time: 1m, exp_samples: [{ labels: 'ALERTS{alertname="SpillwayTableDiffers", alertstate="firing", job_name="shop", severity="critical", table="orders"}', value: 1 }] }
      - { expr: ALERTS, eval_time: 2m }
  - name: a job that stays down on one member, and not one that comes back
    interval: 1m
    input_series:
      - { series: 'spillway_job_failed{job_name="orders", instance="a"}', values: "0 1 1 1 0" }
      - { series: 'spillway_job_failed{job_name="orders", instance="b"}', values: "0 1 0 1 0" }
      - { series: 'spillway_job_failed{job_name="clicks", instance="a"}', values: "0 0 0 0 0" }
    alert_rule_test:
      - { alertname: SpillwayJobFailed, eval_time: 2m }
      - alertname: SpillwayJobFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: { job_name: orders, instance: a, severity: critical }
            exp_annotations:
              summary: orders has stopped on a
              description: The console and the process's log say why. Its other jobs go on.
      - { alertname: SpillwayJobFailed, eval_time: 4m }
  - name: a job that keeps failing, and not one that failed once or whose process was replaced
    interval: 1m
    input_series:
      - { series: 'spillway_job_restarts_total{job_name="orders", instance="a"}', values: "0x15 1+1x5 6x20" }
      - { series: 'spillway_job_restarts_total{job_name="clicks", instance="a"}', values: "0x15 1x25" }
      - { series: 'spillway_job_restarts_total{job_name="orders", instance="b"}', values: "9x15 0x25" }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 17m }
      - { expr: ALERTS, eval_time: 21m, exp_samples: [{ labels: 'ALERTS{alertname="SpillwayJobRestarting", alertstate="firing", instance="a", job_name="orders", severity="warning"}', value: 1 }] }
      - { expr: ALERTS, eval_time: 40m }
  - name: a file that stays broken, and not one that is mended at once
    interval: 1m
    input_series:
      - { series: 'spillway_job_file_refused{file="jobs/orders.conf", instance="a"}', values: "0 1x5 0" }
      - { series: 'spillway_job_file_refused{file="jobs/clicks.conf", instance="a"}', values: "0 1 1 0x4" }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 5m }
      - { expr: ALERTS, eval_time: 6m, exp_samples: [{ labels: 'ALERTS{alertname="SpillwayJobFileRefused", alertstate="firing", file="jobs/orders.conf", instance="a", severity="warning"}', value: 1 }] }
      - { expr: ALERTS, eval_time: 7m }
