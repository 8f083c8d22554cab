#!/usr/bin/env bash
# Installs, starts and stops the servers that the integration tests use. Linux only.
set -euo pipefail
set +m # With job control setsid would fork, and $! would not be the server.

usage() {
  cat >&2 <<'END'
Usage: services.sh [--production] [--state DIR [--port-offset N]] COMMAND [SERVER...]

Servers: kafka mysql mariadb postgres postgres18 redis (all of them by default)
         broker1 broker2 broker3 (a Kafka cluster, only when named)
         pgnode1 pgnode2, mysqlnode1 mysqlnode2 (PostgreSQL 18 or MySQL with a replica, only when named)
         pgbouncer galera (a pooler for postgres, and a MariaDB cluster of one node; only when named)
         connect apicurio (Kafka Connect with Debezium, for kafka, and a schema registry; only when named)
         jdbcsink (Kafka Connect with Debezium's JDBC sink; only when named)
         kdc (MIT Kerberos; only when named)

  up       Install and start what is not running, wait until it is ready, write DIR/env and print it.
           A server whose SPILLWAY_TEST_* variable is set is not started: the variable wins.
  start    Like up, whatever the variables say.
  install  Only install.
  stop     Shut down, and keep the data.
  kill     Crash with SIGKILL, and keep the data.
  freeze   Suspend with SIGSTOP.
  thaw     Resume with SIGCONT.
  down     Stop, and delete the data. The logs stay.
  running  Print the names of those that run.
  browser  Print the path of a Chromium: SPILLWAY_TEST_CHROMIUM, else Debian's, which it installs.
  promtool The same for Prometheus's checker, and SPILLWAY_TEST_PROMTOOL.
  checkers Print a folder of the tools that check configs/deploy: SPILLWAY_TEST_CHECKERS, else one that it fills.
  redis-server ARGUMENT...
           Become a Redis of the caller's own, such as a Sentinel or a node of a cluster.

--production starts servers that wait for the disk, as a benchmark needs.

--state makes a private set in DIR instead of .services/, which ignores the variables. Its ports are
the usual ones plus N, a multiple of 10 up to 10000 that DIR remembers.

The files in DIR/SERVER.files, such as certificates, are copied to the server's own folder at each start.
Kafka adds more.properties from there to its settings, with its ports in place of <port> and <controller>.
END
  exit 2
}

say() { printf 'services: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }

die_with_log() {
  local message=$1 log=$2
  say "$message; $log ends with:"
  tail -n 30 "$log" >&2
  exit 1
}

# logged LOG COMMAND... runs a command quietly, unless it fails.
logged() {
  local log=$1
  shift
  "$@" >>"$log" 2>&1 || die_with_log "this failed: $*" "$log"
}

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/spillway
all_servers=(kafka mysql mariadb postgres postgres18 redis)

# shellcheck source=integration/services/install.sh
. "$here/install.sh"
# shellcheck source=integration/services/process.sh
. "$here/process.sh"
# shellcheck source=integration/services/servers.sh
. "$here/servers.sh"
# shellcheck source=integration/services/brokers.sh
. "$here/brokers.sh"
# shellcheck source=integration/services/replicas.sh
. "$here/replicas.sh"
# shellcheck source=integration/services/pgbouncer.sh
. "$here/pgbouncer.sh"
# shellcheck source=integration/services/galera.sh
. "$here/galera.sh"
# shellcheck source=integration/services/connect.sh
. "$here/connect.sh"
# shellcheck source=integration/services/kdc.sh
. "$here/kdc.sh"
# shellcheck source=integration/services/checkers.sh
. "$here/checkers.sh"
known_servers=("${all_servers[@]}" "${cluster_brokers[@]}" pgbouncer galera connect jdbcsink apicurio kdc)
known_servers+=("${postgres_nodes[@]}" "${mysql_nodes[@]}")

variable_of() { echo "SPILLWAY_TEST_${1^^}"; }

# preset SERVER prints the address that the environment gives it, if that counts.
preset() {
  local variable
  variable=$(variable_of "$1")
  $private || echo "${!variable:-}"
}

write_env() {
  local server address
  for server in "${known_servers[@]}"; do
    address=$(preset "$server")
    if [[ -z $address ]] && is_running "$server"; then address=$(address_of "$server"); fi
    if [[ -n $address ]]; then echo "$(variable_of "$server")=$address"; fi
  done >"$state/env.new"
  mv "$state/env.new" "$state/env"
}

start_servers() {
  local server awaited=()
  for server; do
    if ! is_running "$server"; then
      if ! is_available "$server"; then
        [[ -z ${CI:-} ]] || die "CI requires $server, which needs micromamba on the PATH"
        say "$server needs micromamba, which is not on the PATH: going on without it"
        continue
      fi
      "install_$server"
      prepare "$server"
      add_files "$server"
      say "starting $server at $(address_of "$server")"
      "launch_$server"
    fi
    awaited+=("$server")
  done
  for server in "${awaited[@]}"; do await_ready "$server"; done
}

# prepare SERVER makes its data folder, anew if an earlier attempt was cut short.
prepare() {
  [[ ! -e $state/$1/prepared ]] || return 0
  delete_data "$1"
  mkdir "$state/$1"
  : >"$state/$1.log"
  "prepare_$1"
  touch "$state/$1/prepared"
}

add_files() {
  [[ -d $state/$1.files ]] || return 0
  local folder=$state/$1/data owner=()
  case $1 in
    kafka) folder=$state/kafka ;;
    postgres | postgres18)
      folder=$state/$1/home/data
      ((EUID != 0)) || owner=(--owner=nobody)
      ;;
  esac
  install --mode=600 "${owner[@]}" "$state/$1.files"/* "$folder"
}

delete_data() {
  if [[ -L $state/$1/home ]]; then rm -rf "$(readlink "$state/$1/home")"; fi
  rm -rf "${state:?}/$1"
}

# settle_port_offset keeps a set's ports from changing under its servers.
settle_port_offset() {
  local remembered=0 server
  [[ ! -e $state/port-offset ]] || remembered=$(<"$state/port-offset")
  port_offset=${port_offset:-$remembered}
  ((port_offset != remembered)) || return 0
  for server in "${known_servers[@]}"; do
    ! is_running "$server" || die "$server is running in $state with port offset $remembered"
  done
  echo "$port_offset" >"$state/port-offset"
}

print_browser() {
  if [[ -n ${SPILLWAY_TEST_CHROMIUM:-} ]]; then
    echo "$SPILLWAY_TEST_CHROMIUM"
  else
    install_chromium
    echo "$(debian_root chromium)/chromium"
  fi
}

print_promtool() {
  [[ -n ${SPILLWAY_TEST_PROMTOOL:-} ]] || install_promtool
  echo "${SPILLWAY_TEST_PROMTOOL:-$(debian_root prometheus)/usr/bin/promtool}"
}

main() {
  if [[ $* == browser || $* == promtool || $* == checkers ]]; then
    "print_$1"
    return
  fi
  if [[ ${1:-} == redis-server ]]; then
    install_redis
    redis_command
    exec "${redis[@]}" "${@:2}"
  fi
  production=false
  if [[ ${1:-} == --production ]]; then
    production=true
    shift
  fi
  private=false state=$here/../../.services port_offset=
  while [[ ${1:-} == --* ]]; do
    (($# >= 2)) || usage
    case $1 in
      --state) private=true state=$2 ;;
      --port-offset) port_offset=$2 ;;
      *) usage ;;
    esac
    shift 2
  done
  if [[ -n $port_offset ]]; then
    { $private && [[ $port_offset =~ ^(0|[1-9][0-9]{0,2}0|10000)$ ]]; } || usage
  fi
  [[ ${1:-} =~ ^(up|start|install|stop|kill|freeze|thaw|down|running)$ ]] || usage
  local command=$1 server wanted=()
  shift
  (($#)) || set -- "${all_servers[@]}"
  for server; do
    [[ " ${known_servers[*]} " == *" $server "* ]] || usage
    if [[ $command != up || -z $(preset "$server") ]]; then wanted+=("$server"); fi
  done
  if [[ $command == install ]]; then
    for server; do "install_$server"; done
    return
  fi

  mkdir -p "$state"
  state=$(cd "$state" && pwd)
  exec 9>"$state/lock"
  flock 9
  settle_port_offset

  case $command in
    up | start)
      start_servers "${wanted[@]}"
      write_env
      cat "$state/env"
      ;;
    stop | kill)
      for server; do "${command}_server" "$server"; done
      write_env
      ;;
    freeze | thaw)
      for server; do "${command}_server" "$server"; done
      ;;
    down)
      for server; do
        stop_server "$server"
        delete_data "$server"
      done
      write_env
      ;;
    running)
      for server; do if is_running "$server"; then echo "$server"; fi; done
      ;;
  esac
}

main "$@"
