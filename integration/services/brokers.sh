# shellcheck shell=bash disable=SC2154,SC2034
# A cluster of three small brokers, for tests of replication. Sourced by services.sh.
#
# broker1 is also the only controller, so the other two may both be down while the cluster goes on.

cluster_brokers=(broker1 broker2 broker3)
cluster_id=c3BpbGx3YXktYnJva2Vycw

write_broker_config() {
  local broker=$1 port roles=broker listeners controller=127.0.0.1:$((19099 + port_offset))
  port=$(port_of "$broker")
  listeners=PLAINTEXT://127.0.0.1:$port
  if [[ $broker == broker1 ]]; then
    roles=broker,controller
    listeners+=,CONTROLLER://$controller
  fi
  cat >"$state/$broker/server.properties" <<END
process.roles=$roles
node.id=${broker#broker}
controller.quorum.voters=1@$controller
controller.listener.names=CONTROLLER
listeners=$listeners
advertised.listeners=PLAINTEXT://127.0.0.1:$port
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
log.dirs=data
log.retention.ms=-1
log.cleaner.dedupe.buffer.size=2097152
auto.create.topics.enable=false
auto.leader.rebalance.enable=false
broker.heartbeat.interval.ms=250
broker.session.timeout.ms=4000
default.replication.factor=3
offsets.topic.num.partitions=1
offsets.topic.replication.factor=3
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=500
END
}

# broker_command BROKER fills the array java. The options make the JVM quick to start.
broker_command() {
  java=(env -C "$state/$1" java -Xms64m -Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1
    -Dorg.slf4j.simpleLogger.showDateTime=true -Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS -cp "$kafka_root/*")
}

prepare_broker() {
  write_broker_config "$1"
  if [[ $1 == broker1 ]]; then
    broker_command "$1"
    logged "$state/$1.log" "${java[@]}" kafka.tools.StorageTool format --cluster-id "$cluster_id" --config server.properties
  else
    # This file is all that formatting gives a node which is no controller, and writing it spares a JVM.
    mkdir "$state/$1/data"
    printf 'version=1\ncluster.id=%s\nnode.id=%s\n' "$cluster_id" "${1#broker}" >"$state/$1/data/meta.properties"
  fi
}

launch_broker() {
  write_broker_config "$1"
  broker_command "$1"
  spawn "$1" "${java[@]}" kafka.Kafka server.properties
}

for broker in "${cluster_brokers[@]}"; do
  usual_ports[$broker]=$((19095 + ${broker#broker}))
  ready_lines[$broker]=${ready_lines[kafka]}
  eval "install_$broker() { install_kafka; }"
  eval "prepare_$broker() { prepare_broker $broker; }"
  eval "launch_$broker() { launch_broker $broker; }"
done
