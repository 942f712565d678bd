# shellcheck shell=bash disable=SC2154
# Apache Kafka: one node that is both broker and KRaft controller. Needs Java 17 or later.

kafka_version=4.3.2
kafka_jars=$cache/kafka-$kafka_version
kafka_port=$base_port
kafka_controller=127.0.0.1:$((base_port + 1))

kafka_install() {
	maven_install "$kafka_jars" "org.apache.kafka:kafka_2.13:$kafka_version" org.slf4j:slf4j-simple:1.7.36
}

kafka_start() {
	require_installed kafka "$kafka_jars/.installed"
	local dir=$state/kafka
	local java=(java -Xmx512m -XX:+UseSerialGC -Djava.net.preferIPv4Stack=true -cp "$kafka_jars/*")
	cat >"$dir/server.properties" <<-EOF
		process.roles=broker,controller
		node.id=1
		controller.quorum.voters=1@$kafka_controller
		controller.listener.names=CONTROLLER
		listeners=PLAINTEXT://127.0.0.1:$kafka_port,CONTROLLER://$kafka_controller
		log.dirs=$dir/data
		group.initial.rebalance.delay.ms=0
		offsets.topic.num.partitions=1
		offsets.topic.replication.factor=1
		transaction.state.log.num.partitions=1
		transaction.state.log.replication.factor=1
		transaction.state.log.min.isr=1
		share.coordinator.state.topic.replication.factor=1
		share.coordinator.state.topic.min.isr=1
		# Tests of expiry, compaction and abandoned transactions should not wait for minutes.
		log.initial.task.delay.ms=1000
		log.retention.check.interval.ms=1000
		log.cleaner.backoff.ms=1000
		log.cleaner.dedupe.buffer.size=16777216
		transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
	EOF
	if [[ ! -e $dir/data/meta.properties ]]; then
		"${java[@]}" -XX:TieredStopAtLevel=1 kafka.tools.StorageTool format --config "$dir/server.properties" \
			--cluster-id bWlsbHJhY2UtdGVzdGluZw >>"$state/kafka.log" 2>&1 || fail kafka "could not format its storage"
	fi
	# kafka_ready reads the log, so an earlier run's lines must go.
	if [[ -e $state/kafka.log ]]; then mv "$state/kafka.log" "$state/kafka.previous.log"; fi
	launch kafka "$kafka_port" TERM "${java[@]}" kafka.Kafka "$dir/server.properties"
}

# The port opens well before the broker serves requests.
kafka_ready() { grep -q 'Kafka Server started' "$state/kafka.log"; }

kafka_env() {
	print_export MILLRACE_KAFKA "127.0.0.1:$kafka_port"
	print_export MILLRACE_KAFKA_JARS "$kafka_jars"
}
