apiVersion: apps/v1
kind: Deployment
metadata:
  name: spillway-orders
spec:
  selector:
    matchLabels: { app: spillway-orders }
  template:
    metadata:
      labels: { app: spillway-orders }
    spec:
      # A member needs up to 30 s to finish its batch and publish its letters.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: spillway
          image: spillway
          args: [run, /etc/spillway/orders.conf]
          env:
            - name: POD_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
          envFrom:
            - configMapRef: { name: spillway-orders-env }
            - secretRef: { name: spillway-orders }
          ports:
            - { name: http, containerPort: 7745 }
          # An outage makes a member unready and leaves it alive, so that it is waited out.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: job, mountPath: /etc/spillway, readOnly: true }
      volumes:
        - name: job
          configMap: { name: spillway-orders-job }
---
apiVersion: v1
kind: Service
metadata:
  name: spillway-orders
spec:
  selector: { app: spillway-orders }
  # A task of the console lives in one member, and the console is wanted most when members are unready.
  sessionAffinity: ClientIP
  publishNotReadyAddresses: true
  ports:
    - { name: http, port: 7745, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spillway-orders
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app: spillway-orders }
