# shellcheck shell=bash disable=SC2154
# HDFS as Hadoop's minicluster: a real name node and a real data node in one process. All ports but
# the name node's are chosen by the system.

hdfs_version=3.4.1
hdfs_jars=$cache/hadoop-$hdfs_version
hdfs_port=$((base_port + 18))

hdfs_install() {
	maven_install "$hdfs_jars" org.apache.hadoop:hadoop-client-{minicluster,api,runtime}:"$hdfs_version" org.slf4j:slf4j-simple:1.7.36
}

hdfs_start() {
	require_installed hdfs "$hdfs_jars/.installed"
	local dir=$state/hdfs format=()
	[[ -d $dir/data ]] || format=(-format)
	rm -f "$dir/ready.json"
	launch hdfs "$hdfs_port" KILL java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Djava.net.preferIPv4Stack=true \
		-Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$hdfs_jars/*" org.apache.hadoop.test.MiniDFSClusterManager \
		"${format[@]}" -nnport "$hdfs_port" -writeDetails "$dir/ready.json" \
		-D hdfs.minidfs.basedir="$dir/data" -D dfs.replication=1 -D dfs.permissions.enabled=false
}

hdfs_ready() { [[ -s $state/hdfs/ready.json ]]; }

hdfs_env() { print_export MILLRACE_HDFS "127.0.0.1:$hdfs_port"; }
