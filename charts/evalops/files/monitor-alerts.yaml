# Prometheus rules for production monitors. docs/monitoring-production.md describes them.
groups:
  - name: evalops-monitors
    rules:
      - alert: EvalopsMonitorRed
        expr: evalops_monitor_red == 1
        labels: {severity: critical}
        annotations:
          summary: "Production fails the gate of monitor {{ $labels.tenant }}/{{ $labels.monitor }}."
      - alert: EvalopsMonitorCriticalFailures
        expr: evalops_monitor_critical_failures > 0
        labels: {severity: critical}
        annotations:
          summary: "Monitor {{ $labels.tenant }}/{{ $labels.monitor }} found critical failures."
      - alert: EvalopsMonitorNoFreshData
        expr: evalops_monitor_unknown == 1 or evalops_monitor_fresh_until_timestamp_seconds < time()
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Monitor {{ $labels.tenant }}/{{ $labels.monitor }} has no verdict on recent traces."
      # Grouped by monitor, so that its history outlasts the operator's pod.
      - alert: EvalopsMonitorQualityDrift
        expr: |-
          avg by (tenant, monitor) (avg_over_time(evalops_monitor_pass_rate[7d] offset 1h)) -
          avg by (tenant, monitor) (evalops_monitor_pass_rate) > 0.05
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The pass rate in {{ $labels.tenant }}/{{ $labels.monitor }} fell by over 0.05 from its weekly mean."
      - alert: EvalopsMonitorFeedbackDrift
        expr: |-
          avg by (tenant, monitor) (avg_over_time(evalops_monitor_feedback[7d] offset 1h)) -
          avg by (tenant, monitor) (evalops_monitor_feedback) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Users' feedback in {{ $labels.tenant }}/{{ $labels.monitor }} fell by over 0.1 from its weekly mean."
      - alert: EvalopsMonitorJudgeDrift
        expr: |-
          avg by (tenant, monitor) (avg_over_time(evalops_monitor_judge_agreement[7d] offset 1h)) -
          avg by (tenant, monitor) (evalops_monitor_judge_agreement) > 0.05
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A judge's agreement in {{ $labels.tenant }}/{{ $labels.monitor }} fell by over 0.05 from its weekly mean."
      - alert: EvalopsMonitorCostDrift
        expr: |-
          avg by (tenant, monitor) (evalops_monitor_cost_per_trace) >
          1.5 * avg by (tenant, monitor) (avg_over_time(evalops_monitor_cost_per_trace[7d] offset 1h))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The cost of a trace in {{ $labels.tenant }}/{{ $labels.monitor }} is over 1.5 times its weekly mean."
      - alert: EvalopsMonitorLatencyDrift
        expr: |-
          avg by (tenant, monitor) (evalops_monitor_latency_p95_seconds) >
          1.5 * avg by (tenant, monitor) (avg_over_time(evalops_monitor_latency_p95_seconds[7d] offset 1h))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Latency in {{ $labels.tenant }}/{{ $labels.monitor }} is over 1.5 times its weekly mean."
