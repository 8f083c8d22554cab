# shellcheck shell=bash disable=SC2154
# Puts the servers' programs in the user's cache. Sourced by services.sh.

kafka_version=4.4.0
mysql_version=8.4

kafka_root=$cache/kafka-$kafka_version
mysql_root=$cache/mysql-$mysql_version

# Root runs PostgreSQL as nobody, who cannot read root's cache. This build has its own path in it, so no copy would work.
postgres18_root=$cache/postgresql-18
((EUID != 0)) || postgres18_root=/var/cache/spillway/postgresql-18

# debian_root SERVER prints where its packages are unpacked. They suit one release of the system only.
debian_root() {
  # shellcheck disable=SC1091
  echo "$cache/$1-$(. /etc/os-release && echo "$ID-${VERSION_ID:-rolling}")"
}

# libraries_in ROOT prints the LD_LIBRARY_PATH of unpacked packages.
libraries_in() {
  local triplet
  triplet=$(uname -m)-linux-gnu
  echo "$1/usr/lib/$triplet:$1/lib/$triplet"
}

require() {
  local program=$1 server=$2
  command -v "$program" >/dev/null ||
    die "$server needs $program: install that, or set $(variable_of "$server") to a running server"
}

# install_once ROOT FETCH... runs FETCH to fill ROOT, unless that has been done. Other checkouts and
# private sets share the cache, hence its own lock.
install_once() {
  local root=$1 install_log=$1.log
  shift
  [[ ! -e $root/.installed ]] || return 0
  mkdir -p "$cache" "${root%/*}"
  (
    flock 8
    [[ ! -e $root/.installed ]] || exit 0
    say "installing into $root"
    rm -rf "$root" "$install_log"
    "$@"
    touch "$root/.installed"
  ) 8>"$root.lock"
}

install_kafka() {
  require java kafka
  install_once "$kafka_root" fetch_kafka
}

fetch_kafka() {
  require mvn kafka
  logged "$install_log" mvn --batch-mode --file "$here/pom.xml" -Dkafka.version="$kafka_version" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
    -DincludeScope=runtime -DoutputDirectory="$kafka_root"
}

# is_available SERVER fails if it comes from conda-forge, and there is no way to get it.
is_available() {
  case $1 in
    mysql | mysqlnode?) [[ -e $mysql_root/.installed ]] ;;
    postgres18 | pgnode?) [[ -e $postgres18_root/.installed ]] ;;
  esac || command -v micromamba >/dev/null
}

install_mysql() { install_once "$mysql_root" fetch_mysql; }

fetch_mysql() {
  logged "$install_log" micromamba create --yes --prefix "$mysql_root" \
    --override-channels --channel conda-forge "mysql-server=$mysql_version"
}

install_mariadb() {
  install_once "$(debian_root mariadb)" unpack_debian mariadb mariadb-server-core mariadb-client-core
}

install_redis() { install_once "$(debian_root redis)" unpack_debian redis redis-server redis-tools; }

install_postgres() { install_once "$(debian_root postgres)" unpack_debian postgres postgresql; }

install_postgres18() { (umask 022 && install_once "$postgres18_root" fetch_postgres18); }

fetch_postgres18() {
  logged "$install_log" micromamba create --yes --prefix "$postgres18_root" \
    --override-channels --channel conda-forge postgresql=18
}

install_promtool() { install_once "$(debian_root prometheus)" fetch_promtool; }

# Debian 13 gave it a package of its own.
fetch_promtool() {
  require apt-get promtool
  update_package_lists
  local package=prometheus
  ! apt-cache -c "$apt_config" show promtool 2>/dev/null | grep -q '^Package' || package=promtool
  unpack_debian prometheus "$package"
}

install_chromium() { install_once "$(debian_root chromium)" fetch_chromium; }

# fetch_chromium also writes ROOT/chromium, which starts the browser with its own libraries and fonts.
fetch_chromium() {
  local root
  root=$(debian_root chromium)
  unpack_debian chromium chromium chromium-common fonts-inter fonts-dejavu-core fonts-wqy-microhei
  cat >"$root/fonts.conf" <<END
<fontconfig>
  <dir>$root/usr/share/fonts</dir>
  <cachedir>$root/font-cache</cachedir>
  <alias binding="same"><family>sans</family><prefer><family>Inter</family></prefer></alias>
  <alias binding="same"><family>sans-serif</family><prefer><family>Inter</family></prefer></alias>
  <alias binding="same"><family>monospace</family><prefer><family>DejaVu Sans Mono</family></prefer></alias>
</fontconfig>
END
  local libraries
  libraries=$(libraries_in "$root")
  printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q FONTCONFIG_FILE=%q exec %q "$@"\n' \
    "$libraries:${libraries%%:*}/pulseaudio" "$root/fonts.conf" "$root/usr/lib/chromium/chromium" >"$root/chromium"
  chmod +x "$root/chromium"
}

# unpack_debian SERVER PACKAGE... unpacks packages and the libraries that the system lacks for them.
# Installing them instead would need root, and would start servers on their usual ports.
unpack_debian() {
  local server=$1 root downloads package
  shift
  require apt-get "$server"
  root=$(debian_root "$server")
  downloads=$root/downloads
  mkdir -p "$downloads"
  exec 7>"$cache/apt.lock"
  flock 7
  update_package_lists

  local packages=("$@")
  if [[ $1 == postgresql ]]; then # It only points to the package of the release's version.
    mapfile -t packages < <(apt-cache -c "$apt_config" depends postgresql | grep -oE 'postgresql-[0-9]+$')
  fi
  logged "$install_log" apt-get -c "$apt_config" install --simulate --no-install-recommends "${packages[@]}"
  # An upgrade has its old version, in square brackets, as the third word. LLVM only serves PostgreSQL's JIT.
  mapfile -t -O "${#packages[@]}" packages < <(
    awk '$1 == "Inst" && $2 ~ /^lib/ && $2 !~ /^libllvm|-perl$/ && $3 ~ /^\(/ { print $2 }' "$install_log"
  )
  cd "$downloads" || exit
  logged "$install_log" apt-get -c "$apt_config" download "${packages[@]}"
  for package in ./*.deb; do logged "$install_log" dpkg-deb --extract "$package" "$root"; done
  rm -r "$downloads"
}

# update_package_lists keeps lists of our own, since the system's may be stale and only root may renew them.
update_package_lists() {
  local folder=$cache/apt
  apt_config=$folder/apt.conf
  mkdir -p "$folder/lists/partial" "$folder/archives/partial"
  cat >"$apt_config" <<END
Dir::State::Lists "$folder/lists";
Dir::Cache "$folder";
Debug::NoLocking "true";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
END
  # A broken source that we do not need must not stop us; one that we need fails the download.
  apt-get -c "$apt_config" update >>"$install_log" 2>&1 || say "some package lists could not be updated"
}
