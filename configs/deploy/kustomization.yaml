# Set the image and the addresses below, then:
#
#   kubectl create secret generic spillway --from-file=db-password --from-file=console-token
#   kubectl apply -k configs/deploy

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes.yaml
  - scaling.yaml # needs KEDA; without it, leave this out and set the Deployment's replicas
images:
  - { name: spillway, newName: example.com/spillway, newTag: latest }
configMapGenerator:
  # Its name stays the same, so an edit reaches the running members, and only the changed job starts again.
  - name: spillway-jobs
    options: { disableNameSuffixHash: true }
    files: [jobs/_common.conf, jobs/clicks.conf, jobs/orders.conf]
  # A process cannot see a changed variable. This name changes with its content, so an edit rolls the members.
  - name: spillway-env
    literals:
      - KAFKA_BROKERS=kafka.default.svc:9092
      - DB_URL=jdbc:mysql://mysql:3306/shop
      - DB_USER=etl
      - REDIS_URL=redis://redis:6379/0
      - SPILLWAY_LISTEN=0.0.0.0:7745
      - SPILLWAY_LOG_FORMAT=json
