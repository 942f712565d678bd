# shellcheck shell=bash disable=SC2154
# etcd: a cluster of one member.

etcd_version=3.4.16
etcd_bin=$cache/etcd-$etcd_version/bin/etcd
etcd_port=$((base_port + 3))
etcd_url=http://127.0.0.1:$etcd_port

etcd_install() {
	need curl curl
	conda_install etcd "$etcd_version"
}

etcd_start() {
	require_installed etcd "$etcd_bin"
	local peer=http://127.0.0.1:$((base_port + 4))
	launch etcd "$etcd_port" TERM "$etcd_bin" --name test --data-dir "$state/etcd/data" --logger zap \
		--listen-client-urls "$etcd_url" --advertise-client-urls "$etcd_url" \
		--listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "test=$peer"
}

etcd_ready() { local_curl "$etcd_url/health"; }

etcd_env() {
	print_export MILLRACE_ETCD "$etcd_url"
	print_export MILLRACE_ETCD_BIN "$etcd_bin"
}
