apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  selector:
    matchLabels: {app: flowsift, component: gateway}
  template:
    metadata:
      labels: {app: flowsift, component: gateway}
    spec:
      containers:
        - name: flowsift
          args: [serve, gateway]
          env:
            - name: FLOWSIFT_OPS_TOKEN
              valueFrom:
                secretKeyRef: {name: flowsift, key: ops-token}
          ports:
            - {name: https, containerPort: 8470}
          resources:
            requests: {cpu: 250m, memory: 384Mi}
            limits: {cpu: "2", memory: 4Gi}
      volumes:
        - name: home
          emptyDir: {sizeLimit: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app: flowsift, component: gateway}
  ports:
    - {name: https, port: 8470}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: gateway
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gateway}
  minReplicas: 2
  maxReplicas: 4
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: flowsift, component: gateway}
