# Bash completion for fmctl, fm and fmsim. It learns commands and options from their help.
# shellcheck shell=bash

# Offers the lines of the input that begin with the current word. `compgen -W` would expand them,
# and node names come from the fabric.
_fm_offer() {
    local choice

    while IFS= read -r choice; do
        [[ $choice == "$current"* ]] && COMPREPLY+=("$choice")
    done
    return 0
}

_fm_offer_files() {
    compopt -o filenames 2> /dev/null
    _fm_offer < <(compgen "$1" -- "$current")
}

_fm_offer_nodes() {
    local run_dir=() i

    for ((i = 1; i < ${#words[@]} - 1; i++)); do
        [[ ${words[i]} == --run-dir ]] && run_dir=(--run-dir "${words[i + 1]}")
    done
    _fm_offer < <("$program" "${run_dir[@]}" --json nodes 2> /dev/null |
        sed -nE 's/^ *"name": "([A-Za-z0-9]+;)?([A-Za-z0-9._-]+)[ :"].*/\2/p' | sort -u)
}

# $1 is how the help calls the value.
_fm_offer_value() {
    case $1 in
    *DIR*) _fm_offer_files -d ;;
    *FILE* | *FABRIC*) _fm_offer_files -f ;;
    *NODE* | *SWITCH* | *LINK* | FROM | TO | OTHER) _fm_offer_nodes ;;
    esac
}

# Prints the name of the value that the option $1 takes, by the help in $2.
_fm_value_of() {
    [[ $1 =~ ^--[a-z-]+$ && $2 =~ [\ \[]$1\ ([A-Z]+) ]] && echo "${BASH_REMATCH[1]}"
}

# Prints the first word of each row under the headings $1 of the help in $2.
_fm_list() {
    awk -v headings="^($1)" '/^[A-Z]/ { listed = $0 ~ headings } listed && /^  / { print $1 }' \
        <<< "$2" | sort -u
}

# Splits the line before the cursor into 'words', and the word being typed into 'current'.
_fm_split() {
    local line=${COMP_LINE:0:COMP_POINT}

    read -ra words <<< "${line//=/ }"
    current=
    if [[ $line != *[\ =] ]]; then
        current=${words[-1]}
        unset 'words[-1]'
    fi
    program=${words[0]/#\~/$HOME}
    COMPREPLY=()
}

# Completes an option or its value by the help in $1. Fails if the cursor is at neither.
_fm_complete_option() {
    local value

    if value=$(_fm_value_of "${words[-1]}" "$1"); then
        _fm_offer_value "$value"
    elif [[ $current == -* ]]; then
        _fm_offer < <(grep -oE -- '--[a-z][a-z-]*' <<< "$1" | sort -u)
    else
        return 1
    fi
}

# Leaves in 'plain' the words that are neither options nor, by the help in $1, their values.
_fm_find_plain_words() {
    local i

    plain=()
    for ((i = 1; i < ${#words[@]}; i++)); do
        if _fm_value_of "${words[i]}" "$1" > /dev/null; then
            ((i++))
        elif [[ ${words[i]} != -* ]]; then
            plain+=("${words[i]}")
        fi
    done
}

_fm_complete_fmctl() {
    local words current program plain help usage
    _fm_split

    help=$("$program" --help 2> /dev/null)
    _fm_find_plain_words "$help"
    if ((${#plain[@]} == 0)); then
        _fm_complete_option "$(grep '^  --' <<< "$help")" ||
            _fm_offer < <(_fm_list Commands "$help")
        return
    fi

    # A second word that the command's name lacks is an argument, which the help ignores.
    help=$("$program" help "${plain[@]:0:2}" 2> /dev/null) ||
        help=$("$program" help "${plain[0]}" 2> /dev/null)
    _fm_complete_option "$(grep '^  --' <<< "$help")" && return
    _fm_find_plain_words "$help"
    while read -ra usage; do
        local next=${usage[${#plain[@]}]-}
        [[ -z $next && ${usage[-1]} == *... ]] && next=${usage[-1]}
        if [[ $next == [a-z]* ]]; then
            _fm_offer <<< "${next//|/$'\n'}"
        elif [[ $next == NAME... ]]; then
            _fm_offer_nodes
        else
            _fm_offer_value "${next//[!A-Z]/}"
        fi
    done < <(sed -n 's/^Usage: fmctl //p' <<< "$help")
}

_fm_complete_fm() {
    local words current program
    _fm_split
    _fm_complete_option "$("$program" --help 2> /dev/null | grep '^  --')"
}

_fm_complete_fmsim() {
    local words current program plain help
    _fm_split

    help=$("$program" --help 2> /dev/null)
    # Only fmctl can list nodes.
    [[ ${words[-1]} == --host ]] && return
    _fm_complete_option "$help" && return
    _fm_find_plain_words "$help"
    case ${plain[*]} in
    '') _fm_offer < <(awk '/^  fmsim / { print $2 }' <<< "$help" | sort -u) ;;
    ctl) _fm_offer < <(_fm_list 'Commands|Settings' "$help") ;;
    exec) _fm_offer < <(compgen -c -- "$current") ;;
    *) _fm_offer_files -f ;;
    esac
}

complete -F _fm_complete_fmctl fmctl
complete -F _fm_complete_fm fm
complete -F _fm_complete_fmsim fmsim
