package cdc_test

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/postgres/cdc"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestAsTableFollowsEveryKindOfChange(t *testing.T) {
	type row struct{ ID, Total int }
	type change = cdc.Change[row]
	p := streamtest.New(time.Second)
	changes := streamtest.Batches(p,
		[]change{{Op: cdc.Insert, Row: row{1, 10}}, {Op: cdc.Insert, Row: row{2, 20}}, {Op: cdc.Insert, Row: row{3, 30}}},
		[]change{{Op: cdc.Update, Old: row{ID: 1}, Row: row{1, 11}}, {Op: cdc.Update, Old: row{ID: 2}, Row: row{4, 20}}, {Op: cdc.Delete, Old: row{ID: 3}}},
		[]change{{Op: cdc.Insert, Row: row{5, 50}}, {Op: cdc.Truncate}, {Op: cdc.Insert, Row: row{6, 60}}})
	view := cdc.AsTable(changes, func(r row) int { return r.ID }).View()
	require.NoError(t, p.Advance(2))
	assert.Equal(t, map[int]row{1: {1, 11}, 4: {4, 20}}, maps.Collect(view.All()))
	require.NoError(t, p.Run(1))
	assert.Equal(t, map[int]row{6: {6, 60}}, maps.Collect(view.All()))
}
