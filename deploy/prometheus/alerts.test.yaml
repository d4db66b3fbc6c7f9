# promtool test rules deploy/prometheus/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a healthy deployment raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="flowsift"}', values: 1x30}
      - {series: 'flowsift_replicas{component="trainer"}', values: 2x30}
      - {series: 'flowsift_dependency_up{dependency="database"}', values: 1x30}
      - {series: flowsift_inference_outages, values: 0x10 1 0x19}
      - {series: 'flowsift_replicas_behind{model="edge"}', values: 0x19 1 0x10}
      - {series: 'flowsift_grpc_failures_total{code="RESOURCE_EXHAUSTED"}', values: 0+5x30}
      - {series: 'flowsift_grpc_request_seconds_bucket{le="0.0168"}', values: 0+999x30}
      - {series: 'flowsift_grpc_request_seconds_bucket{le="+Inf"}', values: 0+1000x30}
      - {series: flowsift_http_internal_errors_total, values: 3x30}
      - {series: flowsift_failed_sign_ins_total, values: 0+1x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 20m, exp_samples: []}
  - name: a broken one raises every alert
    interval: 1m
    input_series:
      - {series: 'up{job="flowsift"}', values: 0x30}
      - {series: 'flowsift_replicas{component="trainer"}', values: 0x30}
      - {series: 'flowsift_dependency_up{dependency="database"}', values: 0x30}
      - {series: flowsift_inference_outages, values: 1x30}
      - {series: 'flowsift_replicas_behind{model="edge"}', values: 1x30}
      - {series: 'flowsift_grpc_failures_total{code="RESOURCE_EXHAUSTED"}', values: 0+600x30}
      - {series: 'flowsift_grpc_request_seconds_bucket{le="4.29"}', values: 0+100x30}
      - {series: 'flowsift_grpc_request_seconds_bucket{le="+Inf"}', values: 0+100x30}
      - {series: flowsift_http_internal_errors_total, values: 0+1x30}
      - {series: 'flowsift_model_problems{model="edge"}', values: 1x30}
      - {series: 'flowsift_probes_silent{model="edge"}', values: 1x30}
      - {series: flowsift_failed_sign_ins_total, values: 0+60x30}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: "{}", value: 11}]
