# docs/operations.md says what each alert means. Scrape the monitor ports as the job "flowsift".
groups:
  - name: flowsift
    rules:
      - alert: FlowsiftTargetDown
        expr: up{job="flowsift"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus"
      - alert: FlowsiftServiceMissing
        expr: max by (component) (flowsift_replicas) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.component }} is ready"
      - alert: FlowsiftDatabaseUnwritable
        expr: flowsift_dependency_up{dependency="database"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to the database"
      - alert: FlowsiftServingLocalCopies
        expr: flowsift_inference_outages > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database or MLflow"
      - alert: FlowsiftChampionNotServed
        expr: max by (model) (flowsift_replicas_behind) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A replica does not serve the champion of {{ $labels.model }}"
      - alert: FlowsiftOverloaded
        expr: rate(flowsift_grpc_failures_total{code="RESOURCE_EXHAUSTED"}[5m]) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns calls away"
      - alert: FlowsiftSlowPredict
        expr: histogram_quantile(0.99, rate(flowsift_grpc_request_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One call in a hundred takes over a second at {{ $labels.instance }}"
      - alert: FlowsiftInternalErrors
        expr: increase(flowsift_grpc_failures_total{code="INTERNAL"}[10m]) > 0 or increase(flowsift_http_internal_errors_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} failed on a request"
      - alert: FlowsiftModelProblem
        expr: max by (model) (flowsift_model_problems) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "`flowsift status` lists a problem with {{ $labels.model }}"
      - alert: FlowsiftProbeSilent
        expr: max by (model) (flowsift_probes_silent) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A probe of {{ $labels.model }} has stopped sending"
      - alert: FlowsiftFailedSignIns
        expr: rate(flowsift_failed_sign_ins_total[5m]) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Wrong tokens keep arriving at {{ $labels.instance }}"
