# For `promtool test rules`.
rule_files: [alerts.yml]

tests:
  - name: a quiet subnet, and one that is only observed
    interval: 1m
    input_series:
      - {series: 'up{job="fm", instance="a"}', values: "1x30"}
      - {series: 'fm_state{job="fm", instance="a", state="master"}', values: "1x30"}
      - {series: 'fm_hosts{job="fm", instance="a"}', values: "100x10 95x20"}
      - {series: 'fm_sweeps_total{job="fm", instance="a"}', values: "0+6x30"}
      - {series: 'fm_state{job="fm", instance="b", state="master"}', values: "0x30"}
      - {series: 'fm_findings{job="fm", instance="b", severity="fault"}', values: "1x30"}
      - {series: 'up{job="fm-old", instance="c"}', values: "1x30"}
      - {series: 'fm_observing{job="fm-old", instance="c"}', values: "1x30"}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: the only SM is gone
    interval: 1m
    input_series:
      - {series: 'up{job="fm", instance="a"}', values: "0x30"}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="FmUnreachable"}', value: 1}
          - {labels: '{alertname="FmNoMaster"}', value: 1}

  - name: everything else at once
    interval: 1m
    input_series:
      - {series: 'fm_state{job="fm", instance="a", state="master"}', values: "1x30"}
      - {series: 'fm_state{job="fm", instance="b", state="master"}', values: "1x30"}
      - {series: 'fm_health{job="fm", instance="c", health="down"}', values: "1x30"}
      - {series: 'fm_sweeps_total{job="fm", instance="c"}', values: "0+60x30"}
      - {series: 'fm_findings{job="fm", instance="a", severity="fault"}', values: "1x30"}
      - {series: 'fm_findings{job="fm", instance="a", severity="warning"}', values: "2x30"}
      - {series: 'fm_hosts{job="fm", instance="a"}', values: "100x10 50x20"}
      - {series: 'fm_sweeps_total{job="fm", instance="a"}', values: "0+60x30"}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="FmSeveralMasters"}', value: 1}
          - {labels: '{alertname="FmPortDown"}', value: 1}
          - {labels: '{alertname="FmFault"}', value: 1}
          - {labels: '{alertname="FmWarning"}', value: 1}
          - {labels: '{alertname="FmHostsLost"}', value: 1}
          - {labels: '{alertname="FmSweepStorm"}', value: 1}
