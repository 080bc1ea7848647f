# Prometheus rules for fm. They take each subnet to be one job whose name begins with "fm", with
# all its SMs as targets. See docs/operate/monitoring.md.
groups:
  - name: fm
    rules:
      - alert: FmUnreachable
        expr: up{job=~"fm.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "fm on {{ $labels.instance }} does not answer"
          description: "Look at `systemctl status fm` there."

      - alert: FmNoMaster
        # A subnet that fm only observes has a master of another make.
        expr: >
          count by (job) (up{job=~"fm.*"})
          unless on (job) (fm_state{state="master"} == 1 or fm_observing == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No fm is master of {{ $labels.job }}"
          description: "Unless another SM is, nothing mends faults and new hosts stay down."

      - alert: FmSeveralMasters
        expr: sum by (job) (fm_state{state="master"}) > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} SMs are master of {{ $labels.job }}"
          description: "The subnet has split, or the SMs do not accept each other."

      - alert: FmPortDown
        expr: fm_health{health="down"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "fm on {{ $labels.instance }} has no link to the fabric"
          description: "`fmctl status` there says why."

      - alert: FmFault
        expr: >
          fm_findings{severity="fault"} > 0
          and on (job, instance) fm_state{state=~"master|not-active"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: {{ $value }} faults of the kind {{ $labels.kind }}"
          description: "`fmctl health` on {{ $labels.instance }} says where, and what to do."

      - alert: FmWarning
        expr: >
          fm_findings{severity="warning"} > 0
          and on (job, instance) fm_state{state=~"master|not-active"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $value }} warnings of the kind {{ $labels.kind }}"
          description: "`fmctl health` on {{ $labels.instance }} says where, and what to do."

      - alert: FmHostsLost
        expr: >
          fm_hosts < 0.9 * max_over_time(fm_hosts[1h])
          and on (job, instance) fm_state{state="master"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has lost over a tenth of its hosts within an hour"
          description: "`fmctl events` on {{ $labels.instance }} lists them."

      - alert: FmSweepStorm
        # An fm with no link looks at its port each second.
        expr: >
          rate(fm_sweeps_total[10m]) > 0.5
          unless on (job, instance) fm_health{health="down"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "fm on {{ $labels.instance }} keeps sweeping"
          description: "`fmctl sweeps` there gives the reasons."
