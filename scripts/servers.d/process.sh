# shellcheck shell=bash disable=SC2154
# Runs servers in the background. $state/NAME.pid holds the process id, its start time and the
# signal that stops it. The start time tells the server from a later process with the same id.

# start_time PID prints nothing if the process has ended.
start_time() {
	local stat fields
	read -r stat 2>/dev/null <"/proc/$1/stat" || return 0
	read -ra fields <<<"${stat##*) }"
	# A process shows as a zombie while its other threads still hold its ports.
	local run_state=${fields[0]} threads=${fields[17]}
	[[ $run_state == Z && $threads -le 1 ]] || echo "${fields[19]}"
}

# launch NAME PORT STOP_SIGNAL COMMAND...
launch() {
	local name=$1 port=$2 signal=$3
	shift 3
	# Otherwise another server's answer would pass for ours.
	if (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; then
		die "port $port, for $name, is taken; set MILLRACE_BASE_PORT"
	fi
	# A session of its own lets it outlive the test that restarted it.
	(cd "$state/$name" && exec setsid "$@") </dev/null >>"$state/$name.log" 2>&1 &
	echo "$! $(start_time $!) $signal" >"$state/$name.pid"
}

running() {
	local pid started
	read -r pid started _ 2>/dev/null <"$state/$1.pid" && [[ $(start_time "$pid") == "$started" ]]
}

# fail NAME PROBLEM shows the end of the server's log and exits.
fail() {
	tail -n 30 "$state/$1.log" >&2
	die "$1 $2; see $state/$1.log"
}

require_installed() { [[ -e $2 ]] || die "$1 is not installed; run: $0 install $1"; }

await_ready() {
	local deadline=$((SECONDS + 180))
	until "$1_ready" >/dev/null 2>&1; do
		running "$1" || fail "$1" "ended while starting"
		((SECONDS < deadline)) || fail "$1" "did not answer within 180 s"
		sleep 0.2
	done
}

signal_stop() {
	local pid signal
	running "$1" || return 0
	read -r pid _ signal <"$state/$1.pid"
	kill "-$signal" "$pid" 2>/dev/null || true
	kill -CONT "$pid" 2>/dev/null || true # a test may have left it paused
}

await_exit() {
	local pid deadline=$((SECONDS + 30))
	while running "$1"; do
		if ((SECONDS >= deadline)); then
			read -r pid _ <"$state/$1.pid"
			kill -KILL "$pid" 2>/dev/null || true
		fi
		sleep 0.1
	done
	rm -f "$state/$1.pid"
}

local_curl() { curl --silent --fail --noproxy '*' --max-time 10 "$@"; }
