# shellcheck shell=bash disable=SC2154
# SeaweedFS as an S3 store, with one bucket and static keys. Address it in path style.

s3_version=4.18
s3_bin=$cache/seaweedfs-$s3_version/bin/weed
s3_port=$((base_port + 10))
s3_url=http://127.0.0.1:$s3_port
s3_bucket=millrace
s3_key=millrace
s3_secret=millrace-test

s3_install() {
	need curl curl
	conda_install seaweedfs "$s3_version"
}

s3_start() {
	require_installed s3 "$s3_bin"
	local dir=$state/s3
	mkdir -p "$dir/data"
	cat >"$dir/identities.json" <<-EOF
		{"identities": [{
		  "name": "test",
		  "credentials": [{"accessKey": "$s3_key", "secretKey": "$s3_secret"}],
		  "actions": ["Admin", "Read", "Write", "List", "Tagging"]
		}]}
	EOF
	# On SIGTERM its parts wait half a minute for each other. Acknowledged writes survive a kill.
	launch s3 "$s3_port" KILL "$s3_bin" -logtostderr server -dir="$dir/data" -ip=127.0.0.1 -ip.bind=127.0.0.1 \
		-s3 -s3.config="$dir/identities.json" -s3.port.iceberg=0 \
		-s3.port="$s3_port" -s3.port.grpc=$((s3_port + 1)) -s3.localSocket=s3.sock \
		-filer.port=$((s3_port + 2)) -filer.port.grpc=$((s3_port + 3)) -filer.localSocket=filer.sock \
		-volume.port=$((s3_port + 4)) -volume.port.grpc=$((s3_port + 5)) \
		-master.port=$((s3_port + 6)) -master.port.grpc=$((s3_port + 7)) \
		-master.peers=none -master.telemetry=false -master.volumeSizeLimitMB=1024 \
		-volume.max=100 -volume.minFreeSpace=100MiB
}

# SeaweedFS leaves sockets at fixed paths, where they would keep another user's server from starting.
s3_clean() {
	local offset socket
	for offset in 1 3 5 7; do
		for socket in /tmp/seaweedfs-*-grpc-$((s3_port + offset)).sock; do
			if [[ -O $socket ]]; then rm -f "$socket"; fi
		done
	done
}

# s3_request METHOD PATH [CURL_OPTION...]
s3_request() {
	local_curl --aws-sigv4 aws:amz:us-east-1:s3 --user "$s3_key:$s3_secret" \
		--header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' --request "$1" "$s3_url/$2" "${@:3}"
}

# The gateway answers before the volume server has joined, so only a write shows that it is ready.
s3_ready() {
	s3_request PUT "$s3_bucket" || true # refused if the bucket exists
	s3_request PUT "$s3_bucket/.ready" --header 'Content-Type: text/plain' --data ready &&
		s3_request DELETE "$s3_bucket/.ready"
}

s3_env() {
	print_export MILLRACE_S3 "$s3_url"
	print_export MILLRACE_S3_BUCKET "$s3_bucket"
	print_export MILLRACE_S3_KEY "$s3_key"
	print_export MILLRACE_S3_SECRET "$s3_secret"
}
