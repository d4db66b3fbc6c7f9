apiVersion: apps/v1
kind: Deployment
metadata:
  name: registry
spec:
  # Its artifacts are on one volume. With FLOWSIFT_ARTIFACTS_URL it needs none.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: flowsift, component: registry}
  template:
    metadata:
      labels: {app: flowsift, component: registry}
    spec:
      containers:
        - name: flowsift
          args: [serve, registry]
          env:
            - name: FLOWSIFT_REGISTRY_SECRET
              valueFrom:
                secretKeyRef: {name: flowsift, key: registry-secret}
          ports:
            - {name: https, containerPort: 8472}
          resources:
            requests: {cpu: 100m, memory: 384Mi}
            limits: {cpu: "1", memory: 1Gi}
      volumes:
        - name: home
          persistentVolumeClaim: {claimName: registry}
---
apiVersion: v1
kind: Service
metadata:
  name: registry
spec:
  selector: {app: flowsift, component: registry}
  ports:
    - {name: https, port: 8472}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: registry
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
