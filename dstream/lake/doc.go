// Package lake reads and writes files as a data lake has them: in folders by partition, in a local
// directory, S3 or HDFS.
//
// Begin with [Read] and [Write]. Both take a [Place] and a [Format]. [Dir] and [Lines] are here; the
// others are in packages of their own, so that a program links only those that it uses: s3 and hdfs
// beside this one, and parquet, json, csv and zstd below it.
package lake
