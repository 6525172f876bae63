# Sourced on a script's first line: the functions that checks.py puts calls of into the script.
# Each takes the script's line first. A last argument of "$_" is there only to keep $_ as it was.
# Under `set +e` the script judges for itself, and none of them stops it.

planrun_record=$PLANRUN_RECORD planrun_slip= planrun_jobs=()
unset PLANRUN_RECORD

# KIND CODE LINE TEXT: leaves a line for planrun. See Launch.record.
planrun_tell() { printf '%s %s line %s: %s\n' "$@" >>"$planrun_record"; }

# Ends the script, from wherever in it. A subshell has no other way than a signal to keep the next command from running.
planrun_stop() {
  [[ $- == *e* ]] || return 0
  planrun_tell "$@"
  [[ $BASHPID == "$$" ]] || builtin kill -s USR2 "$$"
  exit "$2"
}

# After a command in a function or a group that is tested, where `set -e` is off.
planrun_note() {
  local code=$?
  [[ $code == 0 || $- != *e* ]] || planrun_slip=${planrun_slip:-"$code $1"}
  return "$code"
}

# After such a function or group. It may say "no", but not "yes" after a failure.
planrun_passed() {
  local code=$? slip=$planrun_slip
  planrun_slip=
  if [[ $slip ]] && ((code)); then
    planrun_tell remark 0 0 'dealt with'
  elif [[ $slip ]]; then
    planrun_stop failed "${slip% *}" "${slip#* }" \
      'a command failed, and the condition around it held all the same; write `|| return` or `|| true` after it'
  fi
  return "$code"
}

planrun_call() {
  local planrun_slip=
  "$@"
  planrun_passed
}

# These two fail as a plain command does, which leaves the rest to `set -e`.
planrun_before_and() {
  local code=$?
  [[ ${2-} != false ]] || return 0
  planrun_failed "$code" "$1" 'the command before `&&` failed; if it is only a condition, write `if …; then …; fi`'
}

planrun_negated() { planrun_failed "$?" "$1" 'the command after `!` succeeded'; }

planrun_failed() {
  (($1)) || return 0
  [[ $- != *e* ]] || planrun_slip=${planrun_slip:-"$1 $2"}
  planrun_tell remark "$@"
  return "$1"
}

# Judges the exit codes of a pipe, by a letter for each command, and sets planrun_status to that of the pipe.
#   t  a test or a search: 1 is "no"    p  a program: it must start    f  a feeder: it must succeed    -  anything
planrun_judge() {
  local line=$1 kinds=$2 code
  planrun_status=0
  for code in "${@:3}"; do
    # SIGPIPE only says that the next command had read enough, as `grep -q` has at the first match.
    if ((code == 141 && ${#kinds} > 1)); then code=0; fi
    case ${kinds:0:1}$code in
      ?0) ;;
      [tpf]12[67]) planrun_stop broken "$code" "$line" 'a program could not be started; to look for one, write `command -v NAME`' ;;
      t1 | [-p]*) ;;
      t*) planrun_stop broken "$code" "$line" 'a test was in error, which bash takes for false; its numbers are whole, and its files must exist' ;;
      f*) planrun_stop failed "$code" "$line" 'a command failed, so its output cannot be used; if it may fail, write `2>/dev/null` after it' ;;
    esac
    if ((code)); then planrun_status=$code; fi
    kinds=${kinds:1}
  done
}

# After a condition.
planrun_answer() {
  local status=$? codes=("${PIPESTATUS[@]}") planrun_status
  ((status)) || return 0
  ((${#2} > 1)) || codes=("$status")
  planrun_judge "$1" "$2" "${codes[@]}"
  return "$planrun_status"
}

planrun_input() { [[ -r ${2-} ]] || planrun_stop broken 1 "$1" "a condition reads a file that is not there: ${2-}"; }

# At the start of a substitution whose status bash drops, and after its last command.
planrun_watch() {
  local code=$?
  planrun_slip=
  trap "planrun_ended $1" EXIT
  return "$code"
}

planrun_ended() {
  local code=$?
  ((code == 0 || code == 141)) || planrun_stop failed "$code" "$1" 'a substitution failed; if it may, write `$(… || true)`'
  planrun_passed
}

planrun_value() { planrun_judge "$1" "$2" "${PIPESTATUS[@]}"; }

# After `&`. A job counts until the script has waited for it or signalled it. $2 says that jobs are meant to be stopped.
planrun_job() {
  planrun_jobs[$!]="$BASHPID $1" planrun_stops_jobs=${2-}
  [[ $BASHPID != "$$" || $(trap -p EXIT) ]] || trap planrun_end EXIT
  wait() { planrun_wait "$@"; }
  kill() {
    local word
    for word; do [[ $word == *[!0-9]* || $1 == -0 ]] || unset "planrun_jobs[${word:-0}]"; done
    builtin kill "$@"
  }
}

# bash's own `wait` gives the status of the last job that it is given, and 0 if it is given none.
planrun_wait() {
  local status=0 job IFS=' '
  if [[ $* == *[!0-9\ ]* ]]; then
    builtin wait "$@" || { status=$? planrun_jobs=(); }
    return "$status"
  fi
  for job; do
    builtin wait "$job" || status=$?
    unset "planrun_jobs[${job:-0}]"
  done
  if (($# == 0)); then
    planrun_collect "${!planrun_jobs[@]}" || status=$?
    builtin wait || status=$?
  fi
  return "$status"
}

planrun_collect() {
  local status=0 code job entry
  for job; do
    entry=${planrun_jobs[job]} code=0
    [[ ${entry% *} == "$BASHPID" ]] || continue
    unset "planrun_jobs[$job]"
    builtin wait "$job" || code=$?
    case $planrun_stops_jobs$code in 0 | stops0 | stops129 | stops13[07] | stops143) continue ;; esac
    planrun_tell remark "$code" "${entry#* }" 'a background job failed'
    status=$code
  done
  return "$status"
}

# A job that nothing waited for counts if it has ended. One that fails as it starts is given a second to do so.
planrun_end() {
  local status=$? job tries=20
  ((status == 0)) && [[ $- == *e* ]] || exit "$status"
  for job in "${!planrun_jobs[@]}"; do
    while [[ -z $planrun_stops_jobs ]] && builtin kill -0 "$job" 2>/dev/null && ((tries-- > 0)); do command -p sleep 0.05; done
    builtin kill -0 "$job" 2>/dev/null || planrun_collect "$job" || exit "$?"
  done
  planrun_jobs=()
  exit 0
}

# Reached only if bash gave the script up.
planrun_dropped() {
  printf 'broken 1 bash could not evaluate an expression; its arithmetic has only whole numbers\n' >>"$planrun_record"
  exit 1
}
