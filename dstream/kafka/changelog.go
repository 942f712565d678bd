package kafka

import (
	"errors"
	"fmt"

	"github.com/millrace/millrace/dstream"
)

// Changelog turns a table's changes into the records of a compacted topic, for a [Sink]. encode makes the record
// of a key and its row. For a delete it gets the deleted row, and its record becomes a tombstone. An error of
// encode ends the job, as does a record with no key.
func Changelog[K, V any](changes *dstream.DStream[dstream.Change[K, V]], encode func(key K, row V) (Record, error)) *dstream.DStream[Record] {
	records, _ := dstream.TryMap(changes, func(c dstream.Change[K, V]) (Record, error) {
		record, err := encode(c.Key, c.Value)
		if err != nil {
			return record, err
		}
		return changeRecord(record, c.Op)
	}, dstream.Fail)
	return records
}

func changeRecord(r Record, op dstream.ChangeOp) (Record, error) {
	switch {
	case op != dstream.Upsert && op != dstream.Delete:
		return r, fmt.Errorf("a topic has no record for a %v; make a table of these changes, and write that table's", op)
	case r.Key == nil:
		return r, errors.New("a change's record has no key, so no later change could replace it")
	case op == dstream.Delete:
		r.Value = nil
	case r.Value == nil:
		r.Value = []byte{} // or it would pass for a tombstone
	}
	return r, nil
}
