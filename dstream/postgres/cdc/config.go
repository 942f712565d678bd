package cdc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/jackc/pgx/v5"
)

// Config says which database to follow. Start reports a mistake in it, unless it takes the server to
// tell; that ends the job just afterwards.
type Config struct {
	// URL is a connection string as pgx.ParseConfig takes it. It must lead to the primary server, and
	// not through a pooler. The user needs the REPLICATION attribute, and the right to read the tables.
	URL string
	// Slot names the replication slot that the first start creates: up to 54 lower-case letters, digits
	// and underscores. Each source needs its own.
	Slot string
	// Publication names the publication that has the tables, by default Slot. If it is missing, the first
	// start creates it, for which the user must own the tables and may create in the database.
	Publication string
	// SnapshotSchema is where the snapshot is kept until the job has checkpointed all of it, in a table
	// named millrace_SLOT. The user must be allowed to create that. By default the search path decides.
	SnapshotSchema string
	// MaxTransaction is about how many bytes of one transaction's changes are held in memory, by default
	// 256 MiB. A larger transaction ends the job, which goes on when it is started with a higher limit.
	MaxTransaction int
	// BeforeConnect, if set, may change the client's settings before each connection, for instance to
	// give a tls.Config or a fresh token. Its error is tried again, unless it is dstream.Permanent.
	BeforeConnect func(context.Context, *pgx.ConnConfig) error
}

// slotName leaves room for the prefix of the snapshot's table in the 63 bytes of a name.
var slotName = regexp.MustCompile(`^[a-z0-9_]{1,54}$`)

func (c Config) withDefaults() Config {
	c.Publication = cmp.Or(c.Publication, c.Slot)
	c.MaxTransaction = cmp.Or(c.MaxTransaction, 256<<20)
	return c
}

func (c Config) validate() error {
	switch {
	case c.URL == "":
		return errors.New(`URL is empty; give one such as postgres://host/database, or "postgres://" to go by the PG* variables`)
	case !slotName.MatchString(c.Slot):
		return fmt.Errorf("the Slot is %q; use 1 to 54 lower-case letters, digits and underscores", c.Slot)
	case c.MaxTransaction < 0:
		return fmt.Errorf("MaxTransaction is %d; use a positive number of bytes", c.MaxTransaction)
	}
	return nil
}

// snapshotTable returns the quoted name of the table that holds the snapshot.
func (c Config) snapshotTable() string {
	if c.SnapshotSchema == "" {
		return quote("millrace_" + c.Slot)
	}
	return pgx.Identifier{c.SnapshotSchema, "millrace_" + c.Slot}.Sanitize()
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }
