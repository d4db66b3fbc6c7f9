# Needs the secrets `flowsift` and `flowsift-tls`. docs/operations.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: flowsift
resources: [gateway.yaml, inference.yaml, registry.yaml, trainer.yaml]
patches:
  - path: pod.yaml
    target: {kind: Deployment}
images:
  - name: flowsift
    newName: registry.example.com/flowsift
    newTag: 0.1.0
configMapGenerator:
  - name: flowsift
    literals:
      - FLOWSIFT_TLS_CERT=/etc/flowsift/tls/tls.crt
      - FLOWSIFT_TLS_KEY=/etc/flowsift/tls/tls.key
      - FLOWSIFT_TLS_CA=/etc/flowsift/tls/ca.crt
      - MLFLOW_TRACKING_URI=https://registry.flowsift.svc:8472
      - MLFLOW_TRACKING_SERVER_CERT_PATH=/etc/flowsift/tls/ca.crt
