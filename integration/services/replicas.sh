# shellcheck shell=bash disable=SC2154,SC2034
# Pairs of servers for tests of failover. Sourced by services.sh.
#
# A node that has no data yet becomes a copy of the other one, if that runs. So "down" and "start" rebuild a replica.
# integration/testkit/faults gives the nodes their roles.

postgres_nodes=(pgnode1 pgnode2)
mysql_nodes=(mysqlnode1 mysqlnode2)

# partner_of NODE prints the other node of its pair.
partner_of() { echo "${1%?}$((3 - ${1: -1}))"; }

prepare_pgnode() {
  local partner
  partner=$(partner_of "$1")
  if ! is_running "$partner"; then
    prepare_postgres "$1"
    return
  fi
  await_ready "$partner"
  make_postgres_home "$1"
  postgres_command "$1"
  logged "$state/$1.log" "${postgres[@]}" pg_basebackup --pgdata=data --host=127.0.0.1 --port="$(port_of "$partner")" \
    --username=postgres --write-recovery-conf --checkpoint=fast --no-sync --no-manifest --no-verify-checksums
}

# A short log makes recovery from a crash quick. What a replica may still need of it is kept apart from that.
launch_pgnode() {
  launch_postgres "$1" -c max_wal_size=256MB -c wal_keep_size=1GB -c wal_retrieve_retry_interval=100ms
}

# Only SQL can copy a running MySQL, so the caller does that: CLONE LOCAL DATA DIRECTORY = 'DIR/NODE.clone'.
prepare_mysqlnode() {
  if [[ -d $state/$1.clone ]]; then
    mkdir "$state/$1/tmp"
    mv "$state/$1.clone" "$state/$1/data"
  else
    prepare_mysql "$1"
  fi
}

# A node always starts read-only, so that an old primary takes no writes when it comes back.
launch_mysqlnode() {
  launch_mysql "$1" --server-id="${1: -1}" --gtid-mode=ON --enforce-gtid-consistency=ON --super-read-only=ON \
    --relay-log=relay --replica-parallel-workers=1 --plugin-load-add=mysql_clone.so --innodb-buffer-pool-size=256M
}

for node in "${postgres_nodes[@]}"; do
  usual_ports[$node]=$((15434 + ${node: -1}))
  ready_lines[$node]="database system is ready to accept"
  eval "install_$node() { install_postgres18; }"
done

for node in "${mysql_nodes[@]}"; do
  usual_ports[$node]=$((13303 + ${node: -1}))
  ready_lines[$node]=${ready_lines[mysql]}
  eval "install_$node() { install_mysql; }"
done

for node in "${postgres_nodes[@]}" "${mysql_nodes[@]}"; do
  eval "prepare_$node() { prepare_${node%?} $node; }"
  eval "launch_$node() { launch_${node%?} $node; }"
done
