# shellcheck shell=bash disable=SC2154
# The tools that check the files in configs/deploy. Sourced by services.sh.

compose_version=5.5.1
kustomize_version=5.8.1
kubernetes_validate_version=1.37.0
keda_version=2.16.1.0

checkers_root=$cache/checkers-$compose_version-$kustomize_version-$kubernetes_validate_version-$keda_version

# print_checkers prints a folder with docker-compose, kustomize, systemd-analyze, and a python that has the packages
# kubernetes-validate and cloudcoil.models.keda.
print_checkers() {
  [[ -n ${SPILLWAY_TEST_CHECKERS:-} ]] || install_once "$checkers_root" fetch_checkers
  echo "${SPILLWAY_TEST_CHECKERS:-$checkers_root/bin}"
}

fetch_checkers() {
  require micromamba checkers
  require python3 checkers
  logged "$install_log" micromamba create --yes --prefix "$checkers_root" --override-channels --channel conda-forge \
    --no-deps "docker-compose=$compose_version" "kustomize=$kustomize_version"
  logged "$install_log" python3 -m pip install --no-compile --only-binary :all: --target "$checkers_root/python" \
    "kubernetes-validate==$kubernetes_validate_version" "cloudcoil.models.keda==$keda_version" "pydantic>=2.12"
  write_checker python PYTHONPATH="$checkers_root/python" "$(python3 -c 'import sys; print(sys.executable)')"
  if command -v systemd-analyze >/dev/null; then
    write_checker systemd-analyze "$(command -v systemd-analyze)"
  else
    unpack_systemd
  fi
}

unpack_systemd() {
  local root libraries
  root=$(debian_root systemd)
  libraries=$(libraries_in "$root")
  install_once "$root" unpack_debian systemd systemd libsystemd-shared
  write_checker systemd-analyze LD_LIBRARY_PATH="$libraries:${libraries%%:*}/systemd" \
    SYSTEMD_UNIT_PATH="$root/lib/systemd/system:$root/usr/lib/systemd/system" "$root/usr/bin/systemd-analyze"
}

# write_checker NAME [VARIABLE=VALUE...] PROGRAM
write_checker() {
  printf '#!/usr/bin/env bash\nexec env %s"$@"\n' "$(printf '%q ' "${@:2}")" >"$checkers_root/bin/$1"
  chmod +x "$checkers_root/bin/$1"
}
