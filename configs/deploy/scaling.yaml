apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: spillway
spec:
  scaleTargetRef: { name: spillway }
  minReplicaCount: 2
  maxReplicaCount: 8
  # One for each job. The job that asks for the most members decides.
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: kafka.default.svc:9092
        consumerGroup: spillway-orders
        topic: orders
        lagThreshold: "100000"
        offsetResetPolicy: earliest
        # More members would not help a job that is paused or stalled.
        excludePersistentLag: "true"
    - type: kafka
      metadata:
        bootstrapServers: kafka.default.svc:9092
        consumerGroup: spillway-clicks
        topic: clicks
        lagThreshold: "100000"
        offsetResetPolicy: earliest
        excludePersistentLag: "true"
