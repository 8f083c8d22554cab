http:
  enabled: false
logger:
  level: WARN
input:
  kafka_franz:
    seed_brokers: ["{{.Broker}}"]
    topics: ["{{.Topic}}"]
    consumer_group: "{{.Name}}"
    checkpoint_limit: 10000
    batching:
      count: 5000
      period: 100ms
output:
  sql_insert:
    driver: "{{.GoDriver}}"
    dsn: "{{.DSN}}"
    table: orders
    columns: [id, customer, sku, city, status, note, quantity, amount, ordered_at]
    args_mapping: >-
      root = [this.id, this.customer, this.sku, this.city, this.status, this.note, this.quantity, this.amount,
      this.ordered_at]
    max_in_flight: 2
