# shellcheck shell=bash disable=SC2154,SC2034
# Real producers: a Kafka Connect worker with Debezium's sources, for the set's Kafka, and Apicurio as a
# schema registry. Also a worker with Debezium's JDBC sink. Sourced by services.sh.

debezium_version=3.3.2.Final
apicurio_version=2.1.5.Final

connect_root=$cache/debezium-$debezium_version
jdbcsink_root=$cache/debezium-jdbc-3.6.0.Final
apicurio_root=$cache/apicurio-$apicurio_version

usual_ports[connect]=17083
usual_ports[jdbcsink]=17084
usual_ports[apicurio]=17081
ready_lines[connect]="Kafka Connect started"
ready_lines[jdbcsink]="Kafka Connect started"
ready_lines[apicurio]="Listening on:"

# These programs live for a minute and move few rows, so a quick start matters more than speed.
light_java=(java -Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC)

# maven POM ARGUMENT... leaves the user's own settings in force, such as a mirror.
maven() {
  logged "$install_log" mvn --batch-mode --global-settings "$here/central.xml" --file "$@" \
    -Ddebezium.version="$debezium_version" -Dapicurio.version="$apicurio_version"
}

# Kafka Connect: one standalone worker. Connectors are added through its REST API.

install_connect() {
  require java connect
  install_once "$connect_root" fetch_connect
}

fetch_connect() {
  require mvn connect
  maven "$here/connect/pom.xml" org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
    -DincludeScope=runtime -DoutputDirectory="$connect_root"
}

prepare_connect() {
  cat >"$state/connect/worker.properties" <<END
bootstrap.servers=$(address_of kafka)
listeners=$(address_of connect)
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
offset.storage.file.filename=offsets
plugin.discovery=service_load
task.shutdown.graceful.timeout.ms=60000
END
}

launch_connect() {
  spawn connect env -C "$state/connect" "${light_java[@]}" -Dorg.slf4j.simpleLogger.showDateTime=true \
    -Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS -cp "$connect_root/*" \
    org.apache.kafka.connect.cli.ConnectStandalone worker.properties
}

# The JDBC sink is of another release of Debezium than the sources, so it has a worker of its own, with the jars of
# the benchmark. DIR/jdbcsink.files/more.properties adds to its settings, and wins over them.

install_jdbcsink() {
  require java jdbcsink
  install_once "$jdbcsink_root" fetch_jdbcsink
}

fetch_jdbcsink() {
  require mvn jdbcsink
  maven "$here/../bench/peers/connect/pom.xml" org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
    -DincludeScope=runtime -DoutputDirectory="$jdbcsink_root"
}

prepare_jdbcsink() { mkdir "$state/jdbcsink/data"; }

launch_jdbcsink() {
  local more=$state/jdbcsink/data/more.properties
  touch "$more"
  cat - "$more" >"$state/jdbcsink/worker.properties" <<END
bootstrap.servers=$(address_of kafka)
listeners=$(address_of jdbcsink)
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
offset.storage.file.filename=offsets
plugin.discovery=service_load
END
  spawn jdbcsink env -C "$state/jdbcsink" "${light_java[@]}" -Duser.timezone=UTC \
    -Dorg.slf4j.simpleLogger.log.org.apache.kafka.clients=warn -cp "$jdbcsink_root/*" \
    org.apache.kafka.connect.cli.ConnectStandalone worker.properties
}

# Apicurio keeps its schemas in memory. Confluent's API is under /apis/ccompat/v6.

install_apicurio() {
  require java apicurio
  install_once "$apicurio_root" build_apicurio
}

build_apicurio() {
  require mvn apicurio
  mkdir "$apicurio_root"
  cp -R "$here/apicurio" "$apicurio_root/build"
  maven "$apicurio_root/build/pom.xml" package
  mv "$apicurio_root"/build/target/*-runner.jar "$apicurio_root/registry.jar"
  mv "$apicurio_root/build/target/lib" "$apicurio_root"
  rm -r "$apicurio_root/build"
}

prepare_apicurio() { :; }

# Its database deadlocks when two schemas are registered at once, so it gets one connection.
launch_apicurio() {
  spawn apicurio env -C "$state/apicurio" "${light_java[@]}" -Dregistry.auth.enabled=false \
    -Dquarkus.http.host=127.0.0.1 -Dquarkus.http.port="$(port_of apicurio)" \
    -Dquarkus.datasource.jdbc.{initial,min,max}-size=1 -Dquarkus.datasource.jdbc.acquisition-timeout=60 \
    -jar "$apicurio_root/registry.jar"
}
