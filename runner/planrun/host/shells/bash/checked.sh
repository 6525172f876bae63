# Sourced on a script's first line: the checks that checks.py puts into the script. Most take the script's line first.
# Under `set +e` the script judges for itself, and none of them stops it.

planrun_record=$PLANRUN_RECORD planrun_slip= planrun_mode= planrun_jobs=()
unset PLANRUN_RECORD

# Each check is `{ planrun_hush; } 2>/dev/null; planrun_do CHECK …`, which keeps it out of `set -x` and leaves stderr
# to the script's traps. A last argument of "$_" is there only to keep $_ as it was.
planrun_hush() { planrun_codes=("$?" "${PIPESTATUS[@]}") planrun_flags=("$-"); set +x; }

planrun_do() {
  local code=$planrun_codes planrun_traces=${planrun_flags//[^x]/}
  "planrun_$1" "${@:2}" && code=0 || code=$?
  { [[ -z $planrun_traces ]] || set -x; return "$code"; } 2>/dev/null
}

# KIND CODE LINE TEXT: leaves a line for planrun. See Launch.record.
planrun_tell() { printf '%s %s line %s: %s\n' "$@" >>"$planrun_record"; }

# Ends the script, from wherever in it. A subshell has no other way than a signal to keep the next command from running.
planrun_stop() {
  [[ $- == *e* && $planrun_mode != excused && $planrun_mode$1 != pollfailed ]] || return 0
  planrun_tell "$@"
  [[ $BASHPID == "$$" ]] || builtin kill -s USR2 "$$"
  exit "$2"
}

# After a command in a function or a group that is tested, where `set -e` is off.
planrun_note() {
  [[ $code == 0 || $- != *e* ]] || planrun_slip=${planrun_slip:-"$code $1"}
  return "$code"
}

# PLACE MODE: before and after such a function or group. It may say "no", but not "yes" after a failure.
planrun_enter() {
  planrun_outer[$1 * 1000 + ${#FUNCNAME[@]}]=$planrun_mode:$planrun_slip
  planrun_slip=
  [[ $2 == - || $planrun_mode == excused ]] || planrun_mode=$2
  return "$code"
}

planrun_leave() {
  local outer=${planrun_outer[$1 * 1000 + ${#FUNCNAME[@]}]}
  planrun_mode=${planrun_mode#poll} planrun_passed
  planrun_mode=${outer%:*} planrun_slip=${outer#*:}
  return "$code"
}

planrun_passed() {
  local slip=$planrun_slip
  if [[ $slip ]] && ((code)); then
    planrun_tell remark 0 0 'dealt with'
  elif [[ $slip ]]; then
    planrun_stop failed "${slip% *}" "${slip#* }" \
      'a command failed, and the condition around it held all the same; write `|| return` or `|| true` after it'
  fi
}

# These two fail as a plain command does, which leaves the rest to `set -e`.
planrun_before_and() {
  [[ $2 != false ]] || return 0
  planrun_failed "$code" "$1" 'the command before `&&` failed; if it is only a condition, write `if …; then …; fi`'
}

planrun_negated() { planrun_failed "$code" "$1" 'the command after `!` succeeded'; }

planrun_failed() {
  (($1)) || return 0
  [[ $- != *e* ]] || planrun_slip=${planrun_slip:-"$1 $2"}
  planrun_tell remark "$@"
  return "$1"
}

# Judges the exit codes of a pipe, by a letter for each command, and sets planrun_status to that of the pipe.
#   t  a test or a search: 1 is "no"    p  a program: it must start    f  a feeder: it must succeed    -  anything
planrun_value() {
  local line=$1 kinds=$2 code
  planrun_status=0
  for code in "${planrun_codes[@]:1}"; do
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
  ((code)) || return 0
  ((${#2} > 1)) || planrun_codes=("$code" "$code")
  planrun_value "$@"
  return "$planrun_status"
}

planrun_input() { [[ -r $2 ]] || planrun_stop broken 1 "$1" "a condition reads a file that is not there: $2"; }

# At the start of a substitution whose status bash drops, and after its last command.
planrun_watch() {
  planrun_slip=
  trap "{ planrun_hush; } 2>/dev/null; planrun_do ended $1" EXIT
  return "$code"
}

planrun_ended() {
  ((code == 0 || code == 141)) || planrun_stop failed "$code" "$1" 'a substitution failed; if it may, write `$(… || true)`'
  planrun_passed
}

# After `&`. A job counts until the script has waited for it or signalled it. $2 says that jobs are meant to be stopped.
planrun_job() {
  [[ $- == *e* ]] || return 0
  planrun_jobs[$!]="$BASHPID $1" planrun_stops_jobs=$2
  [[ $BASHPID != "$$" || $(trap -p EXIT) ]] || trap '{ planrun_hush; planrun_do end || exit "$?"; } 2>/dev/null' EXIT
  wait() { { planrun_hush; } 2>/dev/null; planrun_do wait "$@"; }
  kill() { { planrun_hush; } 2>/dev/null; planrun_do kill "$@"; }
}

planrun_kill() {
  local word
  for word; do [[ $word == *[!0-9]* || $1 == -0 ]] || unset "planrun_jobs[${word:-0}]"; done
  builtin kill "$@"
}

# bash's own `wait` gives the status of the last job that it is given, and 0 if it is given none.
planrun_wait() {
  local status=0 job IFS=' '
  if [[ $* == *[!0-9\ ]* || $- != *e* ]]; then
    builtin wait "$@" || status=$?
    [[ $status == 0 && $- == *e* ]] || planrun_jobs=()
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
  local job tries=20
  set -t # bash reads no further line
  ((code == 0)) && [[ $- == *e* ]] || return "$code"
  for job in "${!planrun_jobs[@]}"; do
    while [[ -z $planrun_stops_jobs ]] && builtin kill -0 "$job" 2>/dev/null && ((tries-- > 0)); do command -p sleep 0.05; done
    builtin kill -0 "$job" 2>/dev/null || planrun_collect "$job" || return "$?"
  done
  planrun_jobs=()
}

# Reached only if bash gave the script up.
planrun_dropped() {
  printf 'broken 1 bash could not evaluate an expression; its arithmetic has only whole numbers\n' >>"$planrun_record"
  exit 1
}
