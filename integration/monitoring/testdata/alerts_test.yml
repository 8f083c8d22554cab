rule_files: [../../../configs/prometheus-alerts.yml]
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
