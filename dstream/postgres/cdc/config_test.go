package cdc_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres/cdc"
	"github.com/millrace/millrace/dstream/streamtest"
)

var errNoConnection = errors.New("this test connects to nothing")

func firstError[R any](cfg cdc.Config) error {
	cfg.BeforeConnect = func(context.Context, *pgx.ConnConfig) error { return dstream.Permanent(errNoConnection) }
	p := streamtest.New(time.Second)
	streamtest.Record(cdc.Table[R](cdc.Source(p.Context(), cfg), "t"))
	if err := p.Start(); err != nil {
		return err
	}
	return p.Wait()
}

func TestMistakeEndsTheJobBeforeAnyConnection(t *testing.T) {
	type row struct{ ID int }
	const url = "postgres://"
	for want, cfg := range map[string]cdc.Config{
		"URL is empty":         {Slot: "s"},
		`the Slot is ""`:       {URL: url},
		`the Slot is "Orders"`: {URL: url, Slot: "Orders"},
		"use 1 to 54":          {URL: url, Slot: strings.Repeat("s", 55)},
		"MaxTransaction is -1": {URL: url, Slot: "s", MaxTransaction: -1},
		"cannot parse":         {URL: "postgres://host:port", Slot: "s"},
	} {
		assert.ErrorContains(t, firstError[row](cfg), want)
	}
	sound := cdc.Config{URL: url, Slot: "s"}
	assert.ErrorContains(t, firstError[int](sound), "use a struct")
	assert.ErrorContains(t, firstError[*row](sound), "use a struct")
	assert.ErrorIs(t, firstError[row](sound), errNoConnection)
}
