# shellcheck shell=bash disable=SC2154,SC2034
# Each server's address and settings. Sourced by services.sh.
#
# Unless --production is given, no server waits for the disk. Each still hands a commit to the kernel before it answers,
# so one that is killed loses nothing.

declare -A usual_ports=([kafka]=19092 [mysql]=13306 [mariadb]=13307 [postgres]=15432 [redis]=16379)

declare -A ready_lines=(
  [kafka]="Kafka Server started"
  [mysql]="ready for connections"
  [mariadb]="ready for connections"
  [postgres]="database system is ready to accept connections"
  [redis]="Ready to accept connections"
)

port_of() { echo $((usual_ports[$1] + port_offset)); }

address_of() {
  local at
  at=127.0.0.1:$(port_of "$1")
  case $1 in
    kafka | broker?) echo "$at" ;;
    mysql | mariadb | galera) echo "mysql://root@$at" ;;
    postgres | pgbouncer) echo "postgres://postgres@$at" ;;
    redis) echo "redis://$at/0" ;;
    connect | apicurio) echo "http://$at" ;;
  esac
}

# Kafka: one KRaft node, with its controller on the next port.

write_kafka_config() {
  local port controller
  port=$(port_of kafka)
  controller=127.0.0.1:$((port + 1))
  # Retention is off because tests write records with old timestamps.
  cat >"$state/kafka/server.properties" <<END
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@$controller
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://$controller
advertised.listeners=PLAINTEXT://127.0.0.1:$port
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
log.dirs=data
log.retention.ms=-1
log.cleaner.backoff.ms=1000
log.cleaner.dedupe.buffer.size=16777216
auto.create.topics.enable=false
offsets.topic.num.partitions=3
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=3
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=500
END
  if [[ -e $state/kafka/more.properties ]]; then
    sed "s/<port>/$port/g; s/<controller>/$((port + 1))/g" "$state/kafka/more.properties" >>"$state/kafka/server.properties"
  fi
}

kafka_command() {
  local quick=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC)
  ! $production || quick=()
  kafka=(env -C "$state/kafka" java -Xms256m -Xmx768m "${quick[@]}" -Dorg.slf4j.simpleLogger.showDateTime=true
    -Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS -cp "$kafka_root/*")
}

prepare_kafka() {
  write_kafka_config
  kafka_command
  # A cluster id is 16 bytes in URL-safe base64, and must not look like an option.
  local cluster_id
  cluster_id=$(head -c 16 /dev/urandom | base64 | tr '+/' 'AB' | tr -d '=')
  logged "$state/kafka.log" "${kafka[@]}" kafka.tools.StorageTool format \
    --cluster-id "$cluster_id" --config server.properties
}

launch_kafka() {
  write_kafka_config
  kafka_command
  spawn kafka "${kafka[@]}" kafka.Kafka server.properties
}

# MySQL and MariaDB.

# mysql_family_options SERVER fills the array options. The socket's path is relative to the data
# folder, because an absolute one may pass the limit of about 100 bytes.
mysql_family_options() {
  options=(
    --datadir="$state/$1/data" --tmpdir="$state/$1/tmp" --secure-file-priv="$state/$1/tmp"
    --bind-address=127.0.0.1 --port="$(port_of "$1")" --socket=server.sock --pid-file=server.pid
    --character-set-server=utf8mb4 --innodb-buffer-pool-size=1G --max-connections=500 --local-infile=ON
  )
  ((EUID != 0)) || options+=(--user=root)
  $production || options+=(
    --innodb-flush-log-at-trx-commit=2 --sync-binlog=0 --innodb-doublewrite=0 --innodb-flush-method=nosync
    --innodb-file-per-table=OFF --innodb-stats-persistent=OFF --innodb-sync-spin-loops=0 --innodb-use-native-aio=OFF
  )
}

prepare_mysql() {
  mkdir "$state/mysql/tmp"
  mysql_family_options mysql
  logged "$state/mysql.log" "$mysql_root/bin/mysqld" --no-defaults --initialize-insecure "${options[@]}"
}

launch_mysql() {
  mysql_family_options mysql
  spawn mysql "$mysql_root/bin/mysqld" --no-defaults "${options[@]}" \
    --mysqlx=OFF --performance-schema=OFF --innodb-log-writer-threads=OFF --binlog-expire-logs-seconds=3600
}

prepare_mariadb() {
  local root server=${1:-mariadb}
  root=$(debian_root mariadb)
  mkdir "$state/$server/tmp"
  # The installer splits paths at spaces, so it gets relative ones.
  ln -s "$root/usr" "$state/$server/base"
  logged "$state/$server.log" env -C "$state/$server" LD_LIBRARY_PATH="$(libraries_in "$root")" \
    base/bin/mariadb-install-db --no-defaults --basedir=./base --datadir=./data \
    --auth-root-authentication-method=normal --skip-test-db --force
}

launch_mariadb() {
  local root
  root=$(debian_root mariadb)
  mysql_family_options mariadb
  spawn mariadb env LD_LIBRARY_PATH="$(libraries_in "$root")" \
    "$root/usr/sbin/mariadbd" --no-defaults --basedir="$root/usr" "${options[@]}"
}

# PostgreSQL refuses root, so root runs it as nobody, who may be able to reach neither the checkout nor
# the cache. Its home, with a copy of its programs, is then a temporary folder that postgres/home links to.

postgres_command() {
  local root
  postgres_home=$(readlink -f "$state/postgres/home")
  root=$(debian_root postgres)
  postgres=()
  if ((EUID == 0)); then
    root=$postgres_home/programs
    postgres=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
  fi
  local bin=("$root"/usr/lib/postgresql/*/bin)
  postgres+=(env -C "$postgres_home" LC_ALL=C LD_LIBRARY_PATH="$(libraries_in "$root")" PATH="${bin[0]}:/usr/bin:/bin")
}

prepare_postgres() {
  if ((EUID == 0)); then
    local home
    home=$(mktemp -d /var/tmp/spillway-postgres.XXXXXXXX)
    ln -s "$home" "$state/postgres/home"
    cp -R "$(debian_root postgres)" "$home/programs"
    chown -R nobody "$home"
  else
    mkdir "$state/postgres/home"
  fi
  postgres_command
  logged "$state/postgres.log" "${postgres[@]}" initdb --pgdata=data --username=postgres --auth=trust \
    --encoding=UTF8 --locale=C.UTF-8 --no-sync
}

launch_postgres() {
  local quick=(-c fsync=off -c full_page_writes=off)
  ! $production || quick=()
  postgres_command
  spawn postgres "${postgres[@]}" postgres -D data -p "$(port_of postgres)" -c listen_addresses=127.0.0.1 \
    -c unix_socket_directories= -c max_connections=300 -c shared_buffers=256MB -c jit=off "${quick[@]}"
}

# Redis.

prepare_redis() { mkdir "$state/redis/data"; }

redis_command() {
  local root
  root=$(debian_root redis)
  redis=(env LD_LIBRARY_PATH="$(libraries_in "$root")" "$root/usr/bin/redis-server")
}

launch_redis() {
  redis_command
  spawn redis "${redis[@]}" --bind 127.0.0.1 --port "$(port_of redis)" --dir "$state/redis/data"
}
