# shellcheck shell=bash disable=SC2154
# Starts, watches and ends a server's process. Sourced by services.sh.

ready_timeout=180
stop_timeout=60

# identity_of PID prints what tells a live process from any other that had or will have its pid.
identity_of() {
  local stat fields
  stat=$(cat "/proc/$1/stat" 2>/dev/null) || return 1
  read -ra fields <<<"${stat##*) }"
  local run_state=${fields[0]} threads=${fields[17]} start_time=${fields[19]}
  # A dying process looks like a zombie while its other threads still hold its ports and files.
  [[ $run_state != Z ]] || ((threads > 1)) || return 1
  echo "$1 $start_time $(</proc/sys/kernel/random/boot_id)"
}

pid_of() { cut -d ' ' -f 1 "$state/$1.pid"; }

is_running() {
  [[ -s $state/$1.pid && $(identity_of "$(pid_of "$1")") == "$(<"$state/$1.pid")" ]]
}

# spawn SERVER COMMAND... runs it in a session of its own, without the lock, and with a new log.
spawn() {
  local server=$1 log=$state/$1.log
  shift
  [[ ! -e $log ]] || mv "$log" "$log.previous"
  : >"$log"
  setsid "$@" </dev/null >>"$log" 2>&1 9>&- &
  identity_of $! >"$state/$server.pid" || die_with_log "$server did not start" "$log"
  disown
}

# await_ready goes by the log, since an answer on the port could come from some other process.
await_ready() {
  local log=$state/$1.log deadline=$((SECONDS + ready_timeout))
  until grep -qF "${ready_lines[$1]}" "$log"; do
    is_running "$1" || die_with_log "$1 did not start" "$log"
    ((SECONDS < deadline)) || die_with_log "$1 is not ready after $ready_timeout seconds" "$log"
    sleep 0.2
  done
}

await_exit() {
  local deadline=$((SECONDS + stop_timeout))
  while is_running "$1"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.1
  done
}

stop_server() {
  if is_running "$1"; then
    say "stopping $1"
    local signal=TERM
    [[ $1 != postgres* && $1 != pgnode? ]] || signal=INT # On TERM it would wait for its clients to leave.
    kill -s "$signal" "$(pid_of "$1")" || true
    await_exit "$1" || kill_server "$1"
  fi
  rm -f "$state/$1.pid"
}

kill_server() {
  if is_running "$1"; then
    say "killing $1"
    local pid children=()
    pid=$(pid_of "$1")
    # PostgreSQL's children would outlive it and block a restart. Freezing it keeps the list complete.
    kill -s STOP "$pid"
    read -ra children < <(cat "/proc/$pid/task/$pid/children" 2>/dev/null) || true
    kill -s KILL "${children[@]}" "$pid" || true
    await_exit "$1" || die "$1 (pid $pid) has survived SIGKILL"
    await_reaped "${children[@]}" "$pid"
  fi
  rm -f "$state/$1.pid"
}

freeze_server() {
  is_running "$1" || die "$1 is not running"
  kill -s STOP "$(pid_of "$1")"
}

thaw_server() {
  is_running "$1" || die "$1 is not running"
  kill -s CONT "$(pid_of "$1")"
}

# await_reaped gives init a moment: a server does not start while the pid in its lock file exists.
await_reaped() {
  local pid deadline=$((SECONDS + 5))
  for pid; do
    while [[ -e /proc/$pid ]] && ((SECONDS < deadline)); do sleep 0.1; done
  done
}
