# Set the image and the addresses below, then:
#
#   kubectl create secret generic spillway-orders --from-literal=DB_PASSWORD=... --from-literal=SPILLWAY_TOKEN=...
#   kubectl apply -k configs/deploy

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes.yaml
  - scaling.yaml # needs KEDA; without it, leave this out and set the Deployment's replicas
images:
  - { name: spillway, newName: example.com/spillway, newTag: latest }
# A generated name changes with its content, so an edit rolls the members.
configMapGenerator:
  - name: spillway-orders-job
    files: [orders.conf]
  - name: spillway-orders-env
    literals:
      - KAFKA_BROKERS=kafka.default.svc:9092
      - DB_URL=jdbc:mysql://mysql:3306/shop
      - DB_USER=etl
      - REDIS_URL=redis://redis:6379/0
      - SPILLWAY_LISTEN=0.0.0.0:7745
      - SPILLWAY_LOG_FORMAT=json
