apiVersion: apps/v1
kind: Deployment
metadata:
  name: spillway
spec:
  selector:
    matchLabels: { app: spillway }
  template:
    metadata:
      labels: { app: spillway }
    spec:
      # A member needs up to 30 s to finish its batch and publish its letters.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: spillway
          image: spillway
          # The process aims to stay under its own limit, so the container's is higher.
          args: [run, /etc/spillway/jobs, --memory-limit, 512MiB]
          env:
            - name: POD_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
          envFrom:
            - configMapRef: { name: spillway-env }
          ports:
            - { name: http, containerPort: 7745 }
          # A member is ready once each job has started or failed. An outage leaves it alive, so that it is waited out.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 768Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          # Whole folders: Kubernetes never updates a file that is mounted by subPath.
          volumeMounts:
            - { name: jobs, mountPath: /etc/spillway/jobs, readOnly: true }
            - { name: secrets, mountPath: /etc/spillway/secrets, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: jobs
          configMap: { name: spillway-jobs }
        - name: secrets
          secret: { secretName: spillway, defaultMode: 0440 }
        # `spillway verify` sorts here.
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: spillway
spec:
  selector: { app: spillway }
  # A task of the console lives in one member, and the console is wanted most when members are unready.
  sessionAffinity: ClientIP
  publishNotReadyAddresses: true
  ports:
    - { name: http, port: 7745, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spillway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app: spillway }
