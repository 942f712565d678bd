# shellcheck shell=bash disable=SC2154
# PostgreSQL: Debian's if it is there or we are root, and conda-forge's otherwise.

postgres_conda_version=17
postgres_port=$((base_port + 2))
postgres_password=millrace-test

postgres_bin() {
	local initdb
	for initdb in /usr/lib/postgresql/*/bin/initdb "$cache/postgresql-$postgres_conda_version/bin/initdb"; do
		if [[ -x $initdb ]]; then
			dirname "$initdb"
			return
		fi
	done
}

postgres_install() {
	[[ -z $(postgres_bin) ]] || return 0
	if ((EUID == 0)); then
		apt_install postgresql
	else
		conda_install postgresql "$postgres_conda_version"
	fi
}

postgres_start() {
	local dir=$state/postgres bin as_owner=()
	bin=$(postgres_bin)
	require_installed postgres "$bin"
	if ((EUID == 0)); then
		chown postgres: "$dir"
		as_owner=(setpriv --reuid postgres --regid postgres --clear-groups)
	fi
	if [[ ! -e $dir/data/PG_VERSION ]]; then
		echo "$postgres_password" | install -m 644 /dev/stdin "$dir/password"
		(cd "$dir" && "${as_owner[@]}" "$bin/initdb" --pgdata data --username millrace --pwfile password \
			--auth scram-sha-256 --encoding UTF8 --locale C --no-sync) >>"$state/postgres.log" 2>&1 ||
			fail postgres "could not make its data directory"
	fi
	# SIGINT is the fast shutdown: SIGTERM would wait for every client to leave.
	launch postgres "$postgres_port" INT "${as_owner[@]}" "$bin/postgres" -D "$dir/data" -p "$postgres_port" \
		-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c "wal_level=${MILLRACE_POSTGRES_WAL_LEVEL:-logical}"
}

postgres_ready() { "$(postgres_bin)/pg_isready" -h 127.0.0.1 -p "$postgres_port" -U millrace -d postgres; }

postgres_env() {
	print_export MILLRACE_POSTGRES "postgres://millrace:$postgres_password@127.0.0.1:$postgres_port/postgres?sslmode=disable"
	print_export MILLRACE_POSTGRES_BIN "$(postgres_bin)"
}
