apiVersion: apps/v1
kind: Deployment
metadata:
  name: inference
spec:
  selector:
    matchLabels: {app: flowsift, component: inference}
  template:
    metadata:
      labels: {app: flowsift, component: inference}
    spec:
      containers:
        - name: flowsift
          args: [serve, inference]
          ports:
            - {name: grpc, containerPort: 8471}
          resources:
            requests: {cpu: "1", memory: 384Mi}
            limits: {cpu: "2", memory: 2Gi}
      volumes:
        - name: home
          emptyDir: {sizeLimit: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: inference
spec:
  # Headless, so that a client sees every pod and balances its calls, not its one connection.
  clusterIP: None
  selector: {app: flowsift, component: inference}
  ports:
    - {name: grpc, port: 8471}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: inference
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: inference}
  minReplicas: 2
  maxReplicas: 12
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: inference
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: flowsift, component: inference}
