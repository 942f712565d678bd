package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// SinkConfig says where a sink writes. Start reports a mistake in it, unless it takes the client
// or the server to tell; that ends the job just afterwards.
//
// Names are quoted, so they match by letter case, and a dot is part of a name.
type SinkConfig struct {
	// URL is a connection string as pgx.ParseConfig takes it, with any settings for TLS and
	// authentication. connect_timeout is by default 10 seconds.
	URL string
	// Schema holds Table and Ledger. By default the search path finds them.
	Schema string
	// Table gets the rows. The ledger files commits under it and the output's name, so outputs that
	// write to one table, in one job or several, need different names.
	Table string
	// Ledger is the table that holds each output's last commit, by default "millrace_ledger". It is
	// created if need be. Sinks may share one.
	Ledger string
	// Setup is SQL that runs in a transaction before the first batch of each run, such as CREATE TABLE
	// IF NOT EXISTS. It may have several statements. By default there is none.
	Setup string
	// Timeout is how long one try at a batch may take, by default 2 minutes. At the limit it is rolled
	// back and tried again.
	Timeout time.Duration
	// BeforeConnect, if set, may change the client's settings before each connection, for instance to
	// give a tls.Config or a fresh token. Its error is tried again, unless it is [dstream.Permanent].
	BeforeConnect func(context.Context, *pgx.ConnConfig) error
}

func (c SinkConfig) withDefaults() SinkConfig {
	c.Ledger = cmp.Or(c.Ledger, "millrace_ledger")
	c.Timeout = cmp.Or(c.Timeout, 2*time.Minute)
	return c
}

func (c SinkConfig) validate() error {
	switch {
	case c.URL == "":
		return errors.New(`URL is empty; give one such as postgres://host/database, or "postgres://" to go by the PG* variables`)
	case c.Table == "":
		return errors.New("the name in Table is empty")
	case c.Table == c.Ledger:
		return fmt.Errorf("both Ledger and Table are %q; give the ledger a table of its own", c.Table)
	case c.Timeout < 0:
		return fmt.Errorf("the Timeout is %v; use a positive duration", c.Timeout)
	}
	return nil
}

func (c SinkConfig) qualified(table string) pgx.Identifier {
	if c.Schema == "" {
		return pgx.Identifier{table}
	}
	return pgx.Identifier{c.Schema, table}
}
