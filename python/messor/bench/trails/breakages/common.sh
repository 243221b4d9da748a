# Read before each script of a breakage. $PROJECT is the folder that the agent works in, $WORLD holds what
# it has no business in, and $CACHE is shared by one run. $NAME and $VARIANT differ from trial to trial.
set -e

lacks() { echo "$*" >&2; exit 1; }
need() { for tool in "$@"; do command -v "$tool" >/dev/null || lacks "$tool is not installed"; done; }
pick() { shift $((VARIANT % $#)); echo "$1"; }
replace() { sed "$1" "$2" > "$WORLD/edited" && cat "$WORLD/edited" > "$2"; }
npm_install() { npm install --silent --no-audit --no-fund --prefer-offline --save-exact "$@"; }

python_312() {
    for python in python3.12 "$PYENV_ROOT"/versions/3.12*/bin/python; do
        "$python" -c 'import ensurepip' 2>/dev/null && { command -v "$python"; return; }
    done
    lacks "Python 3.12 with pip is not installed"
}

# One "release folder" a line, oldest first.
jdks() {
    for jdk in /usr/lib/jvm/* /Library/Java/JavaVirtualMachines/*/Contents/Home; do
        [ -x "$jdk/bin/javac" ] && sed -n "s|^JAVA_VERSION=\"\(1\.\)\{0,1\}\([0-9]*\).*|\2 $jdk|p" "$jdk/release"
    done | sort -n
}

postgres_folder() {
    for folder in /usr/lib/postgresql/*/bin "$(pg_config --bindir 2>/dev/null)"; do
        [ -x "$folder/postgres" ] && { echo "$folder"; return; }
    done
    lacks "the PostgreSQL server is not installed"
}

# PostgreSQL refuses to run as root.
become_unprivileged() {
    [ "$(id -u)" = 0 ] && exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
    exec "$@"
}
