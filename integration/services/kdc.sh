# shellcheck shell=bash disable=SC2154,SC2034
# MIT's Kerberos KDC. Sourced by services.sh.
#
# It serves two realms, as a site does whose people are in a directory: KAFKA.TEST trusts the users of PEOPLE.TEST.
# DIR/kdc/data has their krb5.conf, and "with", which runs a tool against them: with kadmin.local listprincs

usual_ports[kdc]=18088
ready_lines[kdc]="commencing operation"

install_kdc() { install_once "$(debian_root kdc)" fetch_kdc; }

# The KDC needs the libraries of its own version, so they are unpacked even if the system has some.
fetch_kdc() { unpack_debian kdc krb5-kdc krb5-admin-server krb5-user libkrb5-3 libkrb5support0 libk5crypto3; }

write_kdc_config() {
  local root libraries realm at folder=$state/kdc/data
  root=$(debian_root kdc)
  libraries=$(libraries_in "$root")
  at=127.0.0.1:$(port_of kdc)
  cat >"$folder/krb5.conf" <<END
[libdefaults]
  default_realm = KAFKA.TEST
  dns_lookup_kdc = false
  dns_lookup_realm = false
[realms]
  KAFKA.TEST = {
    kdc = $at
  }
  PEOPLE.TEST = {
    kdc = $at
  }
[domain_realm]
  localhost = KAFKA.TEST
END
  cat >"$folder/kdc.conf" <<END
[kdcdefaults]
  kdc_listen = $at
  kdc_tcp_listen = $at
[logging]
  kdc = STDERR
[dbmodules]
  db_module_dir = "${libraries%%:*}/krb5/plugins/kdb"
[realms]
END
  for realm in KAFKA.TEST PEOPLE.TEST; do
    cat >>"$folder/kdc.conf" <<END
  $realm = {
    database_name = "$folder/$realm"
    key_stash_file = "$folder/$realm.stash"
    default_principal_flags = +preauth
  }
END
  done
  printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q PATH=%q KRB5_CONFIG=%q KRB5_KDC_PROFILE=%q exec "$@"\n' \
    "$libraries" "$root/usr/sbin:$root/usr/bin" "$folder/krb5.conf" "$folder/kdc.conf" >"$folder/with"
  chmod +x "$folder/with"
}

prepare_kdc() {
  local realm with=$state/kdc/data/with
  mkdir "$state/kdc/data"
  write_kdc_config
  for realm in KAFKA.TEST PEOPLE.TEST; do
    logged "$state/kdc.log" "$with" kdb5_util -r "$realm" -P master create -s
    logged "$state/kdc.log" "$with" kadmin.local -r "$realm" -p admin addprinc -pw trust krbtgt/KAFKA.TEST@PEOPLE.TEST
  done
}

launch_kdc() {
  write_kdc_config
  spawn kdc "$state/kdc/data/with" krb5kdc -n -r KAFKA.TEST -r PEOPLE.TEST
}
