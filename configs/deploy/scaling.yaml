apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: spillway-orders
spec:
  scaleTargetRef: { name: spillway-orders }
  minReplicaCount: 2
  maxReplicaCount: 8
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
