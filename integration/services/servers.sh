# shellcheck shell=bash disable=SC2154,SC2034
# Each server's address and settings. Sourced by services.sh.
#
# Unless --production is given, no server waits for the disk. Each still hands a commit to the kernel before it answers,
# so one that is killed loses nothing.

declare -A usual_ports=([kafka]=19092 [mysql]=13306 [mariadb]=13307 [postgres]=15432 [postgres18]=15434 [redis]=16379)

declare -A ready_lines=(
  [kafka]="Kafka Server started"
  [mysql]="ready for connections"
  [mariadb]="ready for connections"
  [postgres]="database system is ready to accept connections"
  [postgres18]="database system is ready to accept connections"
  [redis]="Ready to accept connections"
)

port_of() { echo $((usual_ports[$1] + port_offset)); }

address_of() {
  local at
  at=127.0.0.1:$(port_of "$1")
  case $1 in
    kafka | broker? | kdc) echo "$at" ;;
    mysql | mysqlnode? | mariadb | galera) echo "mysql://root@$at" ;;
    postgres | postgres18 | pgnode? | pgbouncer) echo "postgres://postgres@$at" ;;
    redis) echo "redis://$at/0" ;;
    connect | jdbcsink | apicurio) echo "http://$at" ;;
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
  kafka=(env -C "$state/kafka" java -Xms256m -Xmx768m "${quick[@]}" -Djava.security.krb5.conf=krb5.conf
    -Dorg.slf4j.simpleLogger.showDateTime=true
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
  local server=${1:-mysql}
  mkdir "$state/$server/tmp"
  mysql_family_options "$server"
  logged "$state/$server.log" "$mysql_root/bin/mysqld" --no-defaults --initialize-insecure "${options[@]}"
}

# launch_mysql [SERVER OPTION...]
launch_mysql() {
  local server=${1:-mysql}
  mysql_family_options "$server"
  spawn "$server" "$mysql_root/bin/mysqld" --no-defaults "${options[@]}" \
    --mysqlx=OFF --performance-schema=OFF --innodb-log-writer-threads=OFF --binlog-expire-logs-seconds=3600 "${@:2}"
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
# the cache. Its home is then a temporary folder that SERVER/home links to, with a copy of Debian's programs.
# The server called postgres is Debian's, and all others are PostgreSQL 18.

# postgres_command SERVER fills the array postgres.
postgres_command() {
  local root home
  home=$(readlink -f "$state/$1/home")
  postgres=()
  ((EUID != 0)) || postgres=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
  postgres+=(env -C "$home" LC_ALL=C)
  if [[ $1 != postgres ]]; then
    postgres+=(PATH="$postgres18_root/bin:/usr/bin:/bin")
    return
  fi
  root=$(debian_root postgres)
  ((EUID != 0)) || root=$home/programs
  local bin=("$root"/usr/lib/postgresql/*/bin)
  postgres+=(LD_LIBRARY_PATH="$(libraries_in "$root")" PATH="${bin[0]}:/usr/bin:/bin")
}

make_postgres_home() {
  if ((EUID != 0)); then
    mkdir "$state/$1/home"
    return
  fi
  local home
  home=$(mktemp -d /var/tmp/spillway-postgres.XXXXXXXX)
  ln -s "$home" "$state/$1/home"
  [[ $1 != postgres ]] || cp -R "$(debian_root postgres)" "$home/programs"
  chown -R nobody "$home"
}

prepare_postgres() {
  local server=${1:-postgres}
  make_postgres_home "$server"
  postgres_command "$server"
  logged "$state/$server.log" "${postgres[@]}" initdb --pgdata=data --username=postgres --auth=trust \
    --encoding=UTF8 --locale=C.UTF-8 --no-sync
}

# launch_postgres [SERVER OPTION...]
launch_postgres() {
  local server=${1:-postgres} quick=(-c fsync=off -c full_page_writes=off)
  ! $production || quick=()
  postgres_command "$server"
  spawn "$server" "${postgres[@]}" postgres -D data -p "$(port_of "$server")" -c listen_addresses=127.0.0.1 \
    -c unix_socket_directories= -c max_connections=300 -c shared_buffers=256MB -c jit=off "${quick[@]}" "${@:2}"
}

prepare_postgres18() { prepare_postgres postgres18; }

launch_postgres18() { launch_postgres postgres18; }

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
