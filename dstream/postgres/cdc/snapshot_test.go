//go:build integration

package cdc

import (
	"fmt"
	"math"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/testing/pgtest"
)

func TestIntegrationSnapshotTableVersion1(t *testing.T) {
	type order struct {
		Note   *string
		Placed time.Time
		ID     int64
	}
	fixture, err := os.ReadFile("testdata/v1/snapshot.sql")
	require.NoError(t, err)
	schema := pgtest.New(t)
	schema.Exec(string(fixture))
	id, placed, note := column{Name: "id", Type: pgtype.Int8OID}, column{Name: "placed", Type: pgtype.TimestamptzOID}, column{Name: "note", Type: pgtype.TextOID}
	stored := cursor{Version: 1, Start: 24_000_000, Rows: 3, Tables: []shape{{OID: 16400, Columns: []column{id, placed, note}}}}

	db := Source(dstream.NewContext(time.Second), Config{URL: schema.URL, Slot: "shop"})
	Table[order](db, "orders")
	reader := &session{source: db.source, db: schema.Conn(), shapes: []shape{{OID: 16400, Columns: []column{note, placed, id}}}}
	records, _, err := reader.readSnapshot(t.Context(), stored, stored.Rows, math.MaxInt)
	require.NoError(t, err)
	var got []string
	for _, r := range records {
		row, text := r.change.(*Change[order]).Row, "null"
		if row.Note != nil {
			text = "<" + *row.Note + ">"
		}
		got = append(got, fmt.Sprint(row.ID, " ", row.Placed.UnixMilli(), " ", text))
	}
	assert.Equal(t, []string{`7 1700000000500 <a "b">`, "8 946684799000 null", "9 946684800000 <>"}, got)
}
