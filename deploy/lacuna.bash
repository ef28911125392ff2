# Completion for lacuna. Commands and flags come from its help, so they cannot fall out of date.
# shellcheck shell=bash
_lacuna() {
  local program=$1 word=$2 previous=$3 choices
  if ((COMP_CWORD == 1)) && [[ $word != -* ]]; then
    choices=$("$program" --help | sed -n '/^Subcommands:/,$s/^  \([a-z-]\+\) .*/\1/p')
  elif [[ $word == -* ]]; then
    choices=$("$program" "${COMP_WORDS[@]:1:COMP_CWORD > 1}" --help | grep -oE '^  (-.,)?--[a-z-]+' | grep -oE -- '--.*')
  else
    choices=$("$program" "${COMP_WORDS[1]}" --help | awk -v flag="$previous" '$1 == flag && $2 ~ /\|/ { print $2 }' | tr '|' ' ')
  fi 2>/dev/null
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _lacuna lacuna
