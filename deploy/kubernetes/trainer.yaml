apiVersion: apps/v1
kind: Deployment
metadata:
  name: trainer
spec:
  replicas: 2
  selector:
    matchLabels: {app: flowsift, component: trainer}
  template:
    metadata:
      labels: {app: flowsift, component: trainer}
    spec:
      containers:
        - name: flowsift
          args: [serve, trainer]
          resources:
            requests: {cpu: 500m, memory: 768Mi}
            limits: {cpu: "2", memory: 4Gi}
      volumes:
        - name: home
          emptyDir: {sizeLimit: 4Gi}
