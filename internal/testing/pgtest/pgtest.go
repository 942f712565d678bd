// Package pgtest gives integration tests a schema of their own on the PostgreSQL of scripts/servers.
package pgtest

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// Schema is an empty schema that lasts as long as a test.
type Schema struct {
	Name string
	URL  string // has the schema as its search path

	t    testing.TB
	conn *pgx.Conn
}

// New makes a schema. It fails the test if there is no server.
func New(t testing.TB) *Schema {
	t.Helper()
	url := os.Getenv("MILLRACE_POSTGRES")
	require.NotEmpty(t, url, `MILLRACE_POSTGRES is not set; run: scripts/servers start postgres; eval "$(scripts/servers env postgres)"`)
	name := "test_" + strings.ToLower(rand.Text())
	s := &Schema{Name: name, URL: url + "&search_path=" + name, t: t}
	s.Exec("create schema " + name)
	t.Cleanup(func() {
		defer s.disconnect()
		s.Exec("drop schema " + name + " cascade")
	})
	return s
}

// Conn returns the test's own connection.
func (s *Schema) Conn() *pgx.Conn {
	s.t.Helper()
	if s.conn == nil {
		conn, err := pgx.Connect(context.Background(), s.URL)
		require.NoError(s.t, err)
		s.conn = conn
	}
	return s.conn
}

func (s *Schema) disconnect() {
	if s.conn != nil {
		_ = s.conn.Close(context.Background()) // the server may be gone
		s.conn = nil
	}
}

// Exec runs statements.
func (s *Schema) Exec(sql string) {
	s.t.Helper()
	_, err := s.Conn().Exec(context.Background(), sql)
	require.NoError(s.t, err, sql)
}

// Lines returns a query's rows as the server prints them, with tabs between values and nothing for a null.
func (s *Schema) Lines(query string) (lines []string) {
	s.t.Helper()
	result := s.Conn().PgConn().ExecParams(context.Background(), query, nil, nil, nil, nil).Read()
	require.NoError(s.t, result.Err, query)
	for _, row := range result.Rows {
		values := make([]string, len(row))
		for i, value := range row {
			values[i] = string(value)
		}
		lines = append(lines, strings.Join(values, "\t"))
	}
	return lines
}

// Slot returns the name for a replication slot and a publication, which are dropped when the test ends.
func (s *Schema) Slot() string {
	s.t.Cleanup(func() {
		s.DropSlot()
		s.Exec("drop publication if exists " + s.Name)
	})
	return s.Name
}

// DropSlot drops that slot if it exists, once the server has seen its reader go.
func (s *Schema) DropSlot() {
	s.t.Helper()
	s.Exec(`set statement_timeout = '1min'`)
	s.Exec(`do $$ begin
		while exists (select from pg_replication_slots where slot_name = current_schema() and active) loop
			perform pg_sleep(0.01);
		end loop;
		perform pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_name = current_schema();
	end $$`)
}

// Outage stops the server, calls meanwhile, and starts the server again.
func (s *Schema) Outage(meanwhile func()) {
	s.t.Helper()
	servers := func(verb string) {
		output, err := exec.Command(os.Getenv("MILLRACE_SERVERS"), verb, "postgres").CombinedOutput()
		require.NoError(s.t, err, "%s", output)
	}
	s.disconnect()
	servers("stop")
	defer servers("start")
	meanwhile()
}
