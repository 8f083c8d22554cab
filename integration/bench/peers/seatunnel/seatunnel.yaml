seatunnel:
  engine:
    backup-count: 1
    slot-service: { dynamic-slot: true }
    checkpoint:
      timeout: 600000
      storage:
        type: localfile
        plugin-config: { namespace: "{{.Folder}}/checkpoints/" }
