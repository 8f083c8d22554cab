hazelcast:
  cluster-name: {{.Name}}
  network:
    interfaces: { enabled: true, interfaces: [127.0.0.1] }
    join:
      auto-detection: { enabled: false }
      multicast: { enabled: false }
  properties:
    hazelcast.socket.bind.any: false
    hazelcast.phone.home.enabled: false
    hazelcast.logging.type: log4j2
