# What the four deployments share.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9470"
    spec:
      automountServiceAccountToken: false
      # Kubernetes would set variables such as FLOWSIFT_PORT, named after services.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: flowsift
          image: flowsift
          envFrom:
            - configMapRef: {name: flowsift}
          env:
            - name: FLOWSIFT_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: flowsift, key: database-url}
            - name: MLFLOW_TRACKING_TOKEN
              valueFrom:
                secretKeyRef: {name: flowsift, key: registry-secret}
          ports:
            - {name: monitor, containerPort: 9470}
          startupProbe:
            httpGet: {path: /livez, port: monitor}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: monitor}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: monitor}
            periodSeconds: 3
            timeoutSeconds: 3
          lifecycle:
            # Until the pod has left its service's endpoints, calls still arrive.
            preStop:
              exec:
                command: [sleep, "5"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: home, mountPath: /var/lib/flowsift}
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/flowsift/tls, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 4Gi}
        - name: tls
          secret: {secretName: flowsift-tls, defaultMode: 0440}
