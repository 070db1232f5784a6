# Prometheus rules for the operator. docs/operations.md describes them.
groups:
  - name: evalops
    rules:
      - alert: EvalopsOperatorDown
        expr: absent(evalops_watches_stale)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The evalops operator cannot be scraped. While it is away, no run ends and nothing is promoted.
      - alert: EvalopsWatchesStale
        expr: max(max_over_time(evalops_watches_stale[5m]) + max_over_time(evalops_watches_refused[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The operator cannot watch some objects. Check the API server, and that each of the chart's namespaces exists.
      - alert: EvalopsReconcilesFailing
        expr: |-
          sum by (kind) (rate(evalops_reconciles_total{result="error"}[5m]))
            / sum by (kind) (rate(evalops_reconciles_total[5m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Passes over {{ $labels.kind }} objects keep failing. The operator's log says why."
      - alert: EvalopsResultsNotStored
        expr: sum(rate(evalops_gateway_requests_total{route="results", code="503"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The gateway cannot store results. Check the store and its free space.
      - alert: EvalopsGatewayLimiting
        expr: sum(rate(evalops_gateway_requests_total{code="429"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The gateway keeps refusing callers that are over their limits.
      - alert: EvalopsRunsFailing
        expr: |-
          sum(increase(evalops_runs_finished_total{phase="Failed"}[1h])) >= 3
            and sum(increase(evalops_runs_finished_total{phase="Failed"}[1h]))
              / sum(increase(evalops_runs_finished_total[1h])) > 0.5
        labels: {severity: warning}
        annotations:
          summary: Most runs of the last hour could not be carried out. A blocked candidate does not count.
      - alert: EvalopsQueueStuck
        expr: max by (tenant) (evalops_queue_wait_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A run in {{ $labels.tenant }} has been queued for over an hour."
      - alert: EvalopsProviderThrottling
        expr: |-
          sum by (tenant, provider) (rate(evalops_provider_calls_total{result="throttled"}[5m]))
            / sum by (tenant, provider) (rate(evalops_provider_calls_total[5m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Provider {{ $labels.tenant }}/{{ $labels.provider }} turns away over a fifth of calls. Lower its limits."
      - alert: EvalopsJudgeUncalibrated
        expr: |-
          min by (tenant, evaluator) (evalops_calibration_passed) == 0
            or max by (tenant, evaluator) (evalops_calibration_expiry_timestamp_seconds) < time()
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Judge {{ $labels.tenant }}/{{ $labels.evaluator }} has no current, passing calibration."
      - alert: EvalopsObjectsOmitted
        expr: max(evalops_objects_omitted) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some objects are past the limits on series, so they have no metrics and no alerts.
