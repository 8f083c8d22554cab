# shellcheck shell=bash disable=SC2154,SC2034
# PgBouncer in transaction mode, in front of the set's PostgreSQL. Sourced by services.sh.
#
# A file called databases.ini among its files takes the place of the [databases] section.

usual_ports[pgbouncer]=15433
ready_lines[pgbouncer]="process up"

install_pgbouncer() { install_once "$(debian_root pgbouncer)" unpack_debian pgbouncer pgbouncer; }

prepare_pgbouncer() {
  mkdir "$state/pgbouncer/data"
  printf '[databases]\n* = host=127.0.0.1 port=%s user=postgres\n' "$(port_of postgres)" >"$state/pgbouncer/data/databases.ini"
}

# Clients take turns on two server connections, so that whatever one leaves in a session shows at once.
launch_pgbouncer() {
  local root owner=() folder=$state/pgbouncer/data
  root=$(debian_root pgbouncer)
  cat "$folder/databases.ini" - >"$folder/pgbouncer.ini" <<END

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $(port_of pgbouncer)
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
server_login_retry = 0.2
ignore_startup_parameters = options
log_connections = 0
log_disconnections = 0
END
  ((EUID != 0)) || owner=(--user=nobody) # It refuses root.
  spawn pgbouncer env -C "$folder" LD_LIBRARY_PATH="$(libraries_in "$root")" \
    "$root/usr/sbin/pgbouncer" "${owner[@]}" pgbouncer.ini
}
