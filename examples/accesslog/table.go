package main

import (
	"strings"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres"
)

// maxPath is the most bytes of a path that go in the table, whose index takes no entry over 2,704.
const maxPath = 2000

// table returns the sink that adds windows into route_windows.
func table(url string) dstream.Sink[row] {
	config := postgres.SinkConfig{
		URL: url, Table: "route_windows",
		Setup: `create table if not exists route_windows (
			window_start timestamptz, path text, requests bigint not null, errors bigint not null,
			primary key (window_start, path))`,
	}
	upsert := postgres.Upsert{
		Columns: []string{"window_start", "path", "requests", "errors"},
		Key:     []string{"window_start", "path"},
		Add:     []string{"requests", "errors"},
	}
	if *p99 { // percentiles do not add up, so a window that is written twice keeps the later one
		config.Setup += "; alter table route_windows add column if not exists p99_bytes double precision"
		upsert.Columns = append(upsert.Columns, "p99_bytes")
	}
	return postgres.UpsertSink(config, upsert, func(r row, _ time.Time) []any {
		// Any client chooses its path, and one that the server refused would end the job at every replay.
		path := strings.ToValidUTF8(r.Key[:min(len(r.Key), maxPath)], "?")
		return []any{r.Start, path, r.Value.Requests, r.Value.Errors, r.Value.p99()}[:len(upsert.Columns)]
	})
}
