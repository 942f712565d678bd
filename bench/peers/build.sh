#!/bin/sh
# Builds the peers and writes one launcher per peer into OUT_DIR.
#
#   SPARK_JARS=DIR FLINK_JARS=DIR FLINK_KAFKA_JARS=DIR STREAMS_JARS=DIR peers/build.sh OUT_DIR
#
# The peers that need a directory of jars are left out if its variable is not set.
set -eu

if [ $# -ne 1 ]; then
	echo "usage: [SPARK_JARS=DIR] [FLINK_JARS=DIR] [FLINK_KAFKA_JARS=DIR] [STREAMS_JARS=DIR] $0 OUT_DIR" >&2
	exit 2
fi
src=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1/lib"
out=$(cd "$1" && pwd)
lib=$out/lib

# launcher NAME COMMAND writes a script that runs COMMAND with the script's arguments.
launcher() {
	rm -f "$out/$1" # an earlier one may be running
	printf '#!/bin/sh\nexec %s "$@"\n' "$2" >"$out/$1"
	chmod +x "$out/$1"
	echo "$out/$1"
}

# jvm_launcher NAME ENVIRONMENT CLASSPATH '[OPTIONS] MAIN_CLASS'
jvm_launcher() {
	launcher "$1" "env $2 java \\
	-Xms\"\${HEAP:-2g}\" -Xmx\"\${HEAP:-2g}\" -XX:+\"\${GC:-UseParallelGC}\" -XX:+ExitOnOutOfMemoryError \\
	-Djava.net.preferIPv4Stack=true -Djava.io.tmpdir=\"\${TMPDIR:-/tmp}\" \\
	-Dlog4j2.configurationFile='$lib/log4j2.properties' @'$lib/opens' \${JAVA_OPTS:-} \\
	-cp '$3' $4"
}

for peer in goloop ceiling; do
	(cd "$src" && go build -buildvcs=false -o "$lib/$peer" "./$peer")
	launcher "$peer" "'$lib/$peer'"
done

# "each COMMAND" makes an engine for suitebench of one that runs a single query and ends.
# shellcheck disable=SC2016
launcher each 'sh -c '\''while read -r request; do "$@" $request >&2 && echo done || echo failed; done'\'' each'

cp "$src/log4j2.properties" "$lib/"
for package in java.io java.lang java.lang.invoke java.lang.reflect java.net java.nio java.text \
	java.time java.util java.util.concurrent java.util.concurrent.atomic \
	java.util.concurrent.locks jdk.internal.ref sun.nio.ch sun.nio.cs sun.util.calendar; do
	echo "--add-opens=java.base/$package=ALL-UNNAMED"
done >"$lib/opens"

if [ -n "${SPARK_JARS:-}" ]; then
	jars="$(cd "$SPARK_JARS" && pwd)/*"
	mkdir -p "$lib/spark"
	java -cp "$jars" scala.tools.nsc.Main -usejavacp -nowarn -d "$lib/spark" "$src"/spark/*.scala
	loopback="SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=127.0.0.1"
	jvm_launcher spark "$loopback" "$lib/spark:$jars" DStreamWordCount
	jvm_launcher spark-preagg "$loopback PREAGG=1" "$lib/spark:$jars" DStreamWordCount
	jvm_launcher spark-wal "$loopback WAL=1" "$lib/spark:$jars" DStreamWordCount
	jvm_launcher spark-light "$loopback PARTITIONS=1" "$lib/spark:$jars" \
		"-Dspark.serializer=org.apache.spark.serializer.JavaSerializer DStreamWordCount"
	jvm_launcher spark-structured "$loopback" "$lib/spark:$jars" StructuredWordCount
fi

if [ -n "${FLINK_JARS:-}" ]; then
	jars="$(cd "$FLINK_JARS" && pwd)/*"
	mkdir -p "$lib/flink"
	javac -nowarn -proc:none -cp "$jars" -d "$lib/flink" "$src"/flink/*.java
	jvm_launcher flink "" "$lib/flink:$jars" FlinkWordCount
	jvm_launcher flink-preagg PREAGG=1 "$lib/flink:$jars" FlinkWordCount
	jvm_launcher flink-nexmark "" "$lib/flink:$jars" FlinkNexmark

	mkdir -p "$lib/flink-sql/META-INF/services"
	javac -nowarn -proc:none -cp "$lib/flink:$jars" -d "$lib/flink-sql" "$src"/flink-sql/*.java
	cp "$src/flink-sql/queries.sql" "$lib/flink-sql/"
	echo NexmarkConnector >"$lib/flink-sql/META-INF/services/org.apache.flink.table.factories.Factory"
	jvm_launcher flink-sql "" "$lib/flink-sql:$lib/flink:$jars" FlinkSqlNexmark
	jvm_launcher flink-state "" "$lib/flink:$jars" FlinkState
fi

if [ -n "${FLINK_JARS:-}" ] && [ -n "${FLINK_KAFKA_JARS:-}" ]; then
	jars="$lib/flink:$jars:$(cd "$FLINK_KAFKA_JARS" && pwd)/*"
	javac -nowarn -proc:none -cp "$jars" -d "$lib/flink" "$src"/adcampaign/AdEvent.java "$src"/adcampaign/FlinkAdCampaign.java
	jvm_launcher flink-adcampaign "" "$jars" FlinkAdCampaign
fi

if [ -n "${STREAMS_JARS:-}" ]; then
	jars="$(cd "$STREAMS_JARS" && pwd)/*"
	mkdir -p "$lib/streams"
	javac -nowarn -proc:none -cp "$jars" -d "$lib/streams" "$src"/adcampaign/AdEvent.java "$src"/adcampaign/StreamsAdCampaign.java
	jvm_launcher streams-adcampaign "" "$lib/streams:$jars" "-Dorg.slf4j.simpleLogger.defaultLogLevel=error StreamsAdCampaign"
fi
