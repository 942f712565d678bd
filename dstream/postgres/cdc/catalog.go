package cdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace/millrace/dstream"
)

// relation is what the server's catalog says of a table.
type relation struct {
	shape
	quoted string
	// toastable are the columns with a field whose values an update may leave out.
	toastable []string
}

// attribute is what it says of a column.
type attribute struct {
	column
	Generated, Toastable bool
}

const (
	// A table under REPLICA IDENTITY FULL needs no key, but a mirror takes its primary key.
	selectTable = `select c.oid, c.oid::regclass::text, c.relkind::text, c.relreplident = 'f',
		(select (indkey::int2[])[0:indnkeyatts-1] from pg_index where indrelid = c.oid and indisvalid and indimmediate
			and case c.relreplident when 'i' then indisreplident when 'n' then false else indisprimary end)
		from pg_class c where c.oid = to_regclass($1)`
	// The table's file is read with its columns, so that both are of one moment.
	selectColumns = `with recursive typed(number, base) as (
			select attnum, atttypid from pg_attribute where attrelid = $1 and attnum > 0 and not attisdropped
			union all select number, typbasetype from typed join pg_type t on t.oid = base where typtype = 'd')
		select relfilenode, attname::text, attnum, base, a.xmin, coalesce(d.oid, 0), attgenerated <> '', attstorage <> 'p'
		from typed join pg_type t on t.oid = base and typtype <> 'd' join pg_attribute a on attrelid = $1 and attnum = number
			join pg_class c on c.oid = $1 left join pg_attrdef d on adrelid = $1 and adnum = number`
	// to_jsonb reads fields that servers before version 15 lack.
	selectMember = `select pubinsert and pubupdate and pubdelete and pubtruncate and to_jsonb(t)->>'rowfilter' is null
			and coalesce(to_jsonb(t)->'attnames' ?& $3::text[], true),
		coalesce((select r.oid from pg_publication_rel r where prpubid = p.oid and prrelid = c.oid), 0), p.xmin, pubowner
		from pg_publication p join pg_publication_tables t using (pubname), pg_class c join pg_namespace n on n.oid = relnamespace
		where pubname = $1 and c.oid = $2 and schemaname = nspname and tablename = relname`
)

func refuse(format string, args ...any) error { return dstream.Permanent(fmt.Errorf(format, args...)) }

// describe returns the program's tables as they are now, apart from their place in the publication.
func (s *session) describe(ctx context.Context) (relations []relation, err error) {
	for _, t := range s.tables {
		r, err := s.describeTable(ctx, t)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", t.name, err)
		}
		if slices.ContainsFunc(relations, func(other relation) bool { return other.OID == r.OID }) {
			return nil, refuse("table %s: Table or Mirror was called twice for it; use the one result twice", t.name)
		}
		relations = append(relations, r)
	}
	return relations, nil
}

func (s *session) describeTable(ctx context.Context, t table) (r relation, err error) {
	var kind string
	var full bool
	var key []int16
	r.Name = t.name
	err = s.db.QueryRow(ctx, selectTable, t.name).Scan(&r.OID, &r.quoted, &kind, &full, &key)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return r, refuse("there is no such table; check its name and the search path")
	case err != nil:
		return r, err
	case kind == "p":
		return r, refuse("it is partitioned, and the server does not report the rows that come or go with a partition; capture each partition")
	case kind != "r":
		return r, refuse("it is not an ordinary table; capture the tables that it is made from")
	case !full && key == nil: // the server would refuse all updates and deletes once it was published
		return r, refuse("nothing identifies its rows; give it a primary key, or run ALTER TABLE %s REPLICA IDENTITY FULL", r.quoted)
	case t.key != nil && key == nil:
		return r, refuse("a mirror needs a key that is unique after each change; give the table a primary key that is not deferrable")
	case t.key == nil && full:
		key = nil // the whole row identifies it, so the program needs no field for the primary key
	}
	rows, _ := s.db.Query(ctx, selectColumns, r.OID) // CollectRows has the error
	attributes, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (a attribute, err error) {
		err = row.Scan(&r.File, &a.Name, &a.Number, &a.Type, &a.Altered, &a.Default, &a.Generated, &a.Toastable)
		if a.Type == pgtype.VarcharOID { // a change from the one to the other keeps every value
			a.Type = pgtype.TextOID
		}
		return a, err
	})
	if err != nil {
		return r, err
	}
	for _, f := range t.fields {
		a, err := f.among(attributes)
		if err != nil {
			return r, err
		}
		r.Columns = append(r.Columns, a.column)
		if a.Toastable && !full && !slices.Contains(key, a.Number) {
			r.toastable = append(r.toastable, a.Name)
		}
	}
	var keyNames []string
	for _, a := range attributes {
		if !slices.Contains(key, a.Number) {
			continue
		}
		if !slices.Contains(r.Columns, a.column) {
			return r, refuse("%v has no field for the column %s, which identifies a row; add one", t.row, quote(a.Name))
		}
		keyNames = append(keyNames, a.Name)
	}
	if t.key != nil {
		r.Key = slices.Sorted(slices.Values(keyNames))
		_, err = t.matchKey(r.shape)
	}
	return r, err
}

// among returns the column that f takes.
func (f field) among(attributes []attribute) (attribute, error) {
	taken := slices.DeleteFunc(slices.Clone(attributes), func(a attribute) bool { return !f.takes(a.Name) })
	switch {
	case len(taken) == 0:
		return attribute{}, refuse(`it has no column for the field %s; name one in a db tag, or tag the field db:"-"`, f.name)
	case len(taken) > 1:
		return attribute{}, refuse("the field %s fits both %s and %s; name one in a db tag", f.name, quote(taken[0].Name), quote(taken[1].Name))
	case taken[0].Generated:
		return attribute{}, refuse("the column %s is generated, and the server does not send such values; compute the field %s in the job", quote(taken[0].Name), f.name)
	}
	return taken[0], nil
}

// published returns the tables' shapes, or an error if the publication would hold back any of their changes.
func (s *session) published(ctx context.Context, relations []relation) (shapes []shape, err error) {
	publication := quote(s.cfg.Publication)
	for _, r := range relations {
		var names []string
		for _, c := range r.Columns {
			names = append(names, c.Name)
		}
		var whole bool
		err := s.db.QueryRow(ctx, selectMember, s.cfg.Publication, r.OID, names).Scan(&whole, &r.Member.Entry, &r.Member.Altered, &r.Member.Owner)
		switch {
		case errors.Is(err, pgx.ErrNoRows):
			return nil, refuse("the table %s is not in the publication %s; run ALTER PUBLICATION %[2]s ADD TABLE %[1]s and, if the job has run before, %[3]s",
				r.quoted, publication, startAfresh)
		case err != nil:
			return nil, err
		case !whole:
			return nil, refuse("the publication %s leaves out some operations, rows or columns of the table %s; use one that has them all", publication, r.quoted)
		}
		shapes = append(shapes, r.shape)
	}
	return shapes, nil
}

// publish creates the publication if it is missing.
func (s *session) publish(ctx context.Context, relations []relation) error {
	var exists bool
	err := s.db.QueryRow(ctx, `select exists (select from pg_publication where pubname = $1)`, s.cfg.Publication).Scan(&exists)
	if err != nil || exists {
		return err
	}
	var names []string
	for _, r := range relations {
		names = append(names, "only "+r.quoted)
	}
	statement := fmt.Sprintf("create publication %s for table %s", quote(s.cfg.Publication), strings.Join(names, ", "))
	if _, err := s.db.Exec(ctx, statement); err != nil {
		return fmt.Errorf("%w; have the tables' owner run: %s", err, statement)
	}
	return nil
}
