# The installer at the head of a .run file. run_file.py puts before it the checksum test and
# NAME, FULL, DEVICE, SOC, ARCH, VERSION, OPERATORS and PAYLOAD_LINE; after it comes a tar.gz.
set -u
umask 022
unset CDPATH

RECORD=comm_ops_package.json
action=install
given_path=
quiet=
force=

usage() {
    cat <<END
usage: $0 [--install-path=DIR] [--quiet] [--force] [--list | --check | --uninstall]

$NAME (comm-ops $VERSION) for $DEVICE, $SOC, $ARCH: $OPERATORS

  --install-path=DIR  where to install; by default under \$ASCEND_HOME_PATH, else the user's data
  --quiet             print only what needs attention
  --force             replace or remove a package that comm-ops did not build
  --list              show what the file holds
  --check             only test the checksum
  --uninstall         remove the installed package
END
}

say() { [ -n "$quiet" ] || printf '%s\n' "$*"; }

fail() {
    printf 'error: %s\n' "$1" >&2
    exit "${2:-1}"
}

# One word for a shell to read back, whatever it holds.
quoted() {
    case $1 in
    *[!A-Za-z0-9_./+-]*) printf "'%s'" "$(printf '%s' "$1" | LC_ALL=C sed "s/'/'\\\\''/g")" ;;
    *) printf '%s' "$1" ;;
    esac
}

payload() { tail -n "+$PAYLOAD_LINE" <"$0"; }

absolute() {
    case $1 in
    /*) printf '%s' "$1" ;;
    *) printf '%s/%s' "$PWD" "$1" ;;
    esac | LC_ALL=C sed -e 's#/\(\./\)*#/#g' -e 's#//*#/#g' -e 's#\(.\)/$#\1#'
}

nearest_existing() {
    folder=$1
    while [ ! -e "$folder" ] && [ ! -L "$folder" ]; do folder=$(dirname "$folder"); done
    printf '%s' "$folder"
}

is_writable() {
    probe=$(mktemp -d "$(nearest_existing "$1")/.comm-ops.XXXXXX" 2>/dev/null) && rmdir "$probe"
}

is_in_cann() {
    folder=$(readlink -f "$(nearest_existing "$1")")
    while [ -n "$folder" ] && [ "$folder" != / ] && [ "$folder" != /usr ]; do
        for mark in "$folder"/opp/built-in "$folder"/built-in/op_impl "$folder"/lib64/libascendcl.so \
            "$folder"/compiler/ccec_compiler "$folder"/compiler/tikcpp "$folder"/compiler/bin/bisheng \
            "$folder"/compiler/bin/ccec "$folder"/bin/bisheng "$folder"/bin/ccec \
            "$folder"/tools/bisheng_compiler "$folder"/tools/ccec_compiler \
            "$folder/$ARCH-linux/ccec_compiler"; do
            [ -e "$mark" ] && return 0
        done
        folder=${folder%/*}
    done
    return 1
}

# Sets `root`, the folder that holds vendors/. `detour` says why it is not the default one.
choose_root() {
    detour=
    if [ -n "$given_path" ]; then
        root=$(absolute "$given_path${FULL:+/opp}")
        [ "$action" = install ] || return 0
        if [ "$DEVICE" != npu ] && is_in_cann "$root"; then
            fail "$given_path is in a CANN install, where a $DEVICE package would hide real \
operators. Choose another --install-path." 2
        fi
        is_writable "$root/vendors" || fail "cannot write in $given_path (--install-path)" 2
        return 0
    fi
    root=${ASCEND_HOME_PATH:+$ASCEND_HOME_PATH/opp}
    root=${root:-${ASCEND_OPP_PATH:-}}
    if [ -z "$root" ]; then
        detour="ASCEND_HOME_PATH is not set"
    else
        root=$(absolute "$root")
        if [ "$DEVICE" != npu ] && is_in_cann "$root"; then
            detour="$root is a CANN install, and this package is for $DEVICE"
        elif [ "$action" = uninstall ]; then
            [ -e "$root/vendors/$NAME" ] || detour="it is not in $root"
        elif ! is_writable "$root/vendors"; then
            detour="$root is not writable"
        fi
    fi
    [ -n "$detour" ] || return 0
    [ -n "${XDG_DATA_HOME:-}${HOME:-}" ] || fail "$detour, and neither is HOME: give --install-path" 2
    root=$(absolute "${XDG_DATA_HOME:-$HOME/.local/share}/comm-ops/opp")
    if [ "$action" = install ] && ! is_writable "$root/vendors"; then
        fail "$detour, and $root is not writable: give --install-path" 2
    fi
}

# The installed operators that are not among the words of $1.
installed_except() {
    find "$target/op_api/include" -name 'aclnn_*.h' 2>/dev/null |
        sed -e 's#.*/aclnn_##' -e 's#\.h$##' | sort -u | while read -r operator; do
        case " $1 " in *" $operator "*) ;; *) printf ' %s' "$operator" ;; esac
    done
}

refuse_foreign() {
    if [ -e "$target" ] && [ ! -f "$target/$RECORD" ] && [ -z "$force" ]; then
        fail "$target was not installed by comm-ops. These operators would vanish:${1:- none}. \
Use another --vendor_name or --install-path, or give --force." 2
    fi
}

# Prints config.ini with this package first, last or absent. All else stays as it is.
new_config() {
    { cat "$vendors/config.ini" 2>/dev/null || [ ! -e "$vendors/config.ini" ]; } >"$work/config" ||
        return 1
    LC_ALL=C awk -v name="$NAME" -v place="$1" '
        function priority(others) {
            if (place == "absent") return "load_priority=" others
            if (others == "") return "load_priority=" name
            return "load_priority=" (place == "first" ? name "," others : others "," name)
        }
        /^(\357\273\277)?[ \t]*load_priority[ \t]*=/ && !seen {
            seen = 1
            count = split(substr($0, index($0, "=") + 1), names, ",")
            others = ""
            for (i = 1; i <= count; i++) {
                gsub(/^[ \t]+|[ \t\r]+$/, "", names[i])
                if (names[i] != "" && names[i] != name)
                    others = others (others == "" ? "" : ",") names[i]
            }
            if (others != "" || place != "absent") print priority(others)
            next
        }
        { print }
        END { if (!seen && place != "absent") print priority("") }' "$work/config"
}

stage_config() {
    [ ! -f "$vendors/config.ini" ] || cp -p "$vendors/config.ini" "$work/config.ini" 2>/dev/null
    new_config "$1" >"$work/config.ini" || fail "cannot update $vendors/config.ini"
}

set_env_script() {
    printf '# Activates %s. Sourcing it again changes nothing.\n' "$NAME"
    for setting in "ASCEND_CUSTOM_OPP_PATH=$target" "LD_LIBRARY_PATH=$target/op_api/lib"; do
        variable=${setting%%=*}
        entry=$(quoted "${setting#*=}")
        printf 'case ${%s:-}: in\n%s:*) export %s ;;\n' "$variable" "$entry" "$variable"
        printf '*) export %s=%s"${%s:+:$%s}" ;;\nesac\n' "$variable" "$entry" "$variable" "$variable"
    done
}

# Undoes a change that did not reach its last step, the renaming of config.ini. It runs at exit,
# and again at the next start in case that run was killed.
roll_back() {
    if [ -e "$work/config.ini" ] && [ -e "$work/swapping" ]; then
        [ -e "$work/new" ] || [ ! -e "$target" ] || mv -T "$target" "$work/new" || return 1
        [ ! -e "$work/old" ] || mv -T "$work/old" "$target" || return 1
    fi
    [ ! -e "$work" ] || chmod -R u+w "$work" 2>/dev/null
    rm -rf "$work"
}

clean_up() {
    roll_back
    # Folders made for an install that failed go too; rmdir leaves any that hold something.
    folder=$vendors
    while [ "$folder" != "$existed" ] && rmdir "$folder" 2>/dev/null; do
        folder=$(dirname "$folder")
    done
}

begin_change() {
    existed=$(nearest_existing "$vendors")
    mkdir -p "$vendors" || fail "cannot make $vendors"
    exec 9<"$vendors"
    if command -v flock >/dev/null; then flock 9; fi
    trap clean_up EXIT
    trap 'exit 130' HUP INT TERM
    roll_back && mkdir "$work" || fail "cannot write in $vendors"
}

# Renames only, so no reader ever sees a mixture of two packages.
commit_change() {
    : >"$work/swapping" &&
        { [ ! -e "$target" ] || mv -T "$target" "$work/old"; } &&
        { [ "$action" = uninstall ] || mv -T "$work/new" "$target"; } &&
        mv -fT "$work/config.ini" "$vendors/config.ini" ||
        fail "cannot change $target; it is as it was"
}

install() {
    [ "$(uname -m)" = "$ARCH" ] || fail "this package is for $ARCH, not $(uname -m)" 2
    case $root in
    *:*) fail "$root holds a colon, so ASCEND_CUSTOM_OPP_PATH could not name it" 2 ;;
    esac
    begin_change
    vanishing=$(installed_except "$OPERATORS")
    refuse_foreign "$vanishing"
    mkdir "$work/new" &&
        payload | tar -xzof - -C "$work/new" &&
        mkdir -p "$work/new/bin" &&
        set_env_script >"$work/new/bin/set_env.bash" &&
        chmod +x "$work/new/bin/set_env.bash" ||
        fail "cannot unpack into $vendors; nothing was changed"
    # Custom packages outrank the full one, as they outrank CANN's built-ins.
    if [ -n "$FULL" ]; then stage_config last; else stage_config first; fi
    commit_change
    [ -z "$vanishing" ] || printf 'No longer installed:%s\n' "$vanishing" >&2
    [ -z "$detour" ] || quiet=
    [ -z "$detour" ] || say "$detour, so the package goes under your data folder."
    say "Installed $OPERATORS ($DEVICE, $SOC) in $target. To use it:"
    say "source $(quoted "$target/bin/set_env.bash")"
    say SUCCESS
}

uninstall() {
    [ -e "$target" ] || [ -e "$work" ] || fail "$NAME is not installed in $root" 2
    begin_change
    refuse_foreign "$(installed_except "")"
    stage_config absent
    mkdir "$work/new"
    commit_change
    [ -s "$vendors/config.ini" ] || rm -f "$vendors/config.ini"
    say "Removed $target"
    say SUCCESS
}

while [ $# -gt 0 ]; do
    case $1 in
    --install-path=* | --install-path)
        case $1 in *=*) given_path=${1#*=} ;; *) given_path=${2:-} && [ $# -gt 1 ] && shift ;; esac
        case $given_path in
        "" | --*) fail "--install-path needs a folder" 2 ;;
        *"
"*) fail "--install-path cannot hold a line break" 2 ;;
        "~/"*) given_path=${HOME:-"~"}/${given_path#??} ;; # shells leave ~ alone after an =
        esac
        ;;
    --quiet) quiet=1 ;;
    --force) force=1 ;;
    --list | --check | --uninstall) action=${1#--} ;;
    --help | -h) action=help ;;
    --install | --full | --install-for-all | --) ;; # CANN's flags for what happens anyway
    *) fail "unknown option $1 (see $0 --help)" 2 ;;
    esac
    shift
done

case $action in
help) usage ;;
check) say "$0 is intact" ;;
list)
    printf '%s\n' "package: $NAME" "device: $DEVICE" "soc: $SOC" "operators: $OPERATORS" "files:"
    payload | tar -tzf - | sed -e '/\/$/d' -e 's/^/  /'
    ;;
*)
    choose_root
    vendors=$root/vendors
    target=$vendors/$NAME
    work=$vendors/.$NAME.changing
    "$action"
    ;;
esac
exit
