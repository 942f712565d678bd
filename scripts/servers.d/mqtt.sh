# shellcheck shell=bash disable=SC2154
# Mosquitto, an MQTT broker, which keeps its sessions across a restart.

mqtt_port=$((base_port + 8))

mqtt_install() { need mosquitto mosquitto; }

mqtt_start() {
	local dir=$state/mqtt bin
	bin=$(PATH=$PATH:/usr/sbin command -v mosquitto) || true
	require_installed mqtt "$bin"
	cat >"$dir/mosquitto.conf" <<-EOF
		listener $mqtt_port 127.0.0.1
		user $(id -un)
		allow_anonymous true
		persistence true
		persistence_location $dir/
		max_queued_messages 0
		set_tcp_nodelay true
	EOF
	launch mqtt "$mqtt_port" TERM "$bin" -c "$dir/mosquitto.conf"
}

mqtt_ready() { : <"/dev/tcp/127.0.0.1/$mqtt_port"; }

mqtt_env() { print_export MILLRACE_MQTT "mqtt://127.0.0.1:$mqtt_port"; }
