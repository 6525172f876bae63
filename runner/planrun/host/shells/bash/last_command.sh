# Sourced on a script's first line. Makes the file $PLANRUN_MARK as the script's last command starts.
# bash itself lists the script's commands, in the words in which it names each one to a DEBUG trap.

# Sets planrun_lines to the commands in $1, one to a line. Those that a pipe feeds start with `|`.
planrun_split() {
  local text=$'\n'$1$'\n' separator word
  for separator in ' && ' ' || ' $';\n' '( ' ' )'; do text=${text//"$separator"/$'\n'}; done
  text=${text//' | '/$'\n|'}
  while [[ $text == *$'\n '* ]]; do text=${text//$'\n '/$'\n'}; done
  text=${text//$'\ntime '/$'\n'}
  for word in if while until; do text=${text//$'\n'"$word "/$'\n'"$word"$'\n'}; done
  for word in then do; do text=${text//"; $word"$'\n'/$'\n'"$word"$'\n'}; done
  while [[ $text == *$'\n\n'* ]]; do text=${text//$'\n\n'/$'\n'}; done
  planrun_lines=$text
}

# Starts to look for the last command of a function, as `declare -f` lists it in $1.
planrun_read() {
  planrun_split "${1//' || exit'/$'\nplanrun_or_exit'}"
  planrun_script=$planrun_lines planrun_last=
}

# Tells whether the lines $1 hold nothing but the rest of a pipe, other branches and closing words.
planrun_is_end() {
  local line skipping=0
  while IFS= read -r line; do
    case $skipping:$line in
      '0:planrun_do end'*) return 0 ;;
      '0:{ ' | 0:planrun_hush* | '0:} 2> /dev/null' | '0:planrun_do note'* | '0:planrun_do leave'*) ;;
      0: | '0:|'* | 0:fi | 0:esac | '0:}' | 0:planrun_or_exit*) ;;
      0:else | '0:;') skipping=1 ;;
      0:*) return 1 ;;
      *) case $line in if | 'case '*) skipping=$((skipping + 1)) ;; fi | esac) skipping=$((skipping - 1)) ;; esac ;;
    esac
  done <<<"$1"
  ((!skipping))
}

# Tells whether the script ends after the command $1, wherever that stands in it.
planrun_is_last() {
  local rest=$planrun_script
  planrun_split "$1"
  [[ $rest == *"$planrun_lines"* ]] || return 1
  while [[ $rest == *"$planrun_lines"* ]]; do
    rest=$'\n'${rest#*"$planrun_lines"}
    planrun_is_end "$rest" || return 1
  done
}

planrun_before_command() {
  [[ ${FUNCNAME[1]-} != planrun_* && $1 != planrun_* ]] || return 0
  # Within a trap, bash goes on naming the same command. A subshell is a pipe's if the last command names the function.
  if [[ $planrun_last && $1 != "$planrun_current" ]] && ((${#FUNCNAME[@]} > planrun_depth)) &&
    [[ $BASH_SUBSHELL == "$planrun_subshell" || " $planrun_last " == *" ${FUNCNAME[1]} "* ]]; then
    # The last command is a function, whose own last command counts; or a sourced file, in which none does.
    planrun_unmark
    planrun_read "$(declare -f "${FUNCNAME[1]}")"
  fi
  planrun_current=$1
  if [[ -z $planrun_last ]] && planrun_is_last "$1"; then
    planrun_last=$1 planrun_depth=${#FUNCNAME[@]} planrun_subshell=$BASH_SUBSHELL
    [[ -e $planrun_mark ]] || planrun_make_mark || :
  fi
}

# The exit code of a pipe is its first command's only if the others passed.
planrun_after_failure() {
  [[ ${*:2} != *[1-9]* ]] || planrun_unmark
}

# Waits for the clock of file times to tick, so that an earlier command's report is older than the mark.
planrun_make_mark() {
  local tries=100
  : >"$planrun_mark.before"
  while command -p sleep 0.02; : >"$planrun_mark"; [[ ! $planrun_mark -nt $planrun_mark.before ]] && ((tries--)); do :; done
}

planrun_unmark() {
  command -p rm -f "$planrun_mark" || :
}

planrun_mark=$PLANRUN_MARK
unset PLANRUN_MARK
planrun_read "$(shopt -s extglob; eval "planrun_listed() { $(<"$0")"$'\n\n}' 2>/dev/null && declare -f planrun_listed)"
set -o functrace
[[ $planrun_script == *' ERR'* ]] || set -o errtrace # a trap of the script's own keeps its reach
# The last argument keeps $_ as it was, and the redirection keeps these lines out of `set -x`.
trap '{ planrun_after_failure "${PIPESTATUS[@]}"; } 2>/dev/null' ERR
trap '{ planrun_before_command "$BASH_COMMAND" "$_"; } 2>/dev/null' DEBUG
