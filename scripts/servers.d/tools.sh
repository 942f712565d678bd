# shellcheck shell=bash disable=SC2154
# Programs that tests start by themselves.

flume_version=1.11.0
flume_jars=$cache/flume-$flume_version
duckdb_version=2.0.1
pyarrow_version=27.0.0
readers=$cache/duckdb-$duckdb_version-pyarrow-$pyarrow_version

tools_install() {
	maven_install "$flume_jars" "org.apache.flume:flume-ng-node:$flume_version" \
		"org.apache.flume.flume-ng-sinks:flume-http-sink:$flume_version" org.slf4j:slf4j-simple:1.7.36
	need chromium chromium
	need ip iproute2
	need nft nftables
	need pgbouncer pgbouncer
	have promtool || [[ -x $cache/bin/promtool ]] || promtool_install
	pip_install "$readers" "duckdb==$duckdb_version" "pyarrow==$pyarrow_version"
}

# Up to Debian 12 promtool comes only inside the prometheus package. That is unpacked rather than
# installed, since installing it starts a server on every interface.
promtool_install() {
	local package=prometheus dir=$cache/promtool-download
	apt_get update
	if apt-cache show promtool 2>/dev/null | grep '^Filename:' >/dev/null; then package=promtool; fi
	rm -rf "$dir"
	mkdir -p "$dir" "$cache/bin"
	(cd "$dir" && apt-get -qq download "$package" && dpkg-deb --extract ./*.deb .)
	mv "$dir/usr/bin/promtool" "$cache/bin/"
	rm -rf "$dir"
}

tools_env() {
	print_export MILLRACE_FLUME_JARS "$flume_jars"
	print_export MILLRACE_PYTHONPATH "$readers"
	# shellcheck disable=SC2016 # $PATH is for the caller's shell to expand
	printf 'export PATH="$PATH":%q:/usr/sbin\n' "$cache/bin"
}
