#!/usr/bin/env bash
# Starts etcd and three nodes of the word count on this machine, until Ctrl-C.
#
#   examples/cluster/local.sh DIR [FLAG...]
#
# Move text files into DIR/in, and read the counts in DIR/out. The flags go to every node.
# etcd is installed if need be, and takes its ports from MILLRACE_BASE_PORT as in scripts/servers.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "${1:?usage: $0 DIR [FLAG...]}/in"
dir=$(cd "$1" && pwd)
shift

export MILLRACE_SERVER_DIR=$dir/servers
go build -C "$root" -o "$dir/cluster" ./examples/cluster
"$root/scripts/servers" install etcd
exports=$("$root/scripts/servers" env etcd)
eval "$exports"

nodes=()
finish() {
	trap '' INT TERM
	kill "${nodes[@]}" 2>/dev/null || true # some may have been killed
	wait
	"$root/scripts/servers" stop etcd
}
trap finish EXIT
trap 'exit 0' INT TERM
"$root/scripts/servers" start etcd

set -m # so that Ctrl-C reaches the nodes once, through finish
for n in 1 2 3; do
	"$dir/cluster" -etcd "$MILLRACE_ETCD" -node 127.0.0.1:0 \
		-checkpoint "$dir/checkpoint" -out "$dir/out" -dir "$dir/in" "$@" &
	nodes+=($!)
	echo "node $n is process $!"
done
wait
