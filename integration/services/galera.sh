# shellcheck shell=bash disable=SC2154,SC2034
# MariaDB as a Galera cluster of one node, which replicates on the next port. Sourced by services.sh.

usual_ports[galera]=13308
ready_lines[galera]="ready for connections"

install_galera() {
  install_mariadb
  install_once "$(debian_root galera)" unpack_debian galera galera-4
}

prepare_galera() { prepare_mariadb galera; }

launch_galera() {
  local root provider
  root=$(debian_root mariadb)
  provider=$(debian_root galera)
  mysql_family_options galera
  spawn galera env LD_LIBRARY_PATH="$(libraries_in "$root"):$(libraries_in "$provider")" \
    "$root/usr/sbin/mariadbd" --no-defaults --basedir="$root/usr" "${options[@]}" --innodb-buffer-pool-size=64M \
    --binlog-format=ROW --innodb-autoinc-lock-mode=2 --wsrep-on=ON --wsrep-new-cluster --wsrep-cluster-address=gcomm:// \
    --wsrep-provider="$provider/usr/lib/galera/libgalera_smm.so" --wsrep-node-address=127.0.0.1 \
    --wsrep-provider-options="gcache.size=8M; gmcast.listen_addr=tcp://127.0.0.1:$(($(port_of galera) + 1))"
}
