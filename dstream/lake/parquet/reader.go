package parquet

import (
	"cmp"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/millrace/millrace/dstream/lake"
)

// reader reads a file's rows as the file has them, checks that each fits the struct, and only then lets
// parquet-go convert it. That would turn what does not fit into a wrong value without an error.
type reader struct {
	schema     *parquet.Schema // the struct's
	rows       parquet.Rows    // of the columns that the struct has
	checks     []check         // for each of those; nil where any value fits
	conversion parquet.Conversion

	buffer, ahead []parquet.Row
	end           error // comes after ahead
	number        int64 // of the rows read
}

func newReader(file *lake.File, schema *parquet.Schema) (_ *reader, err error) {
	defer survive(&err)
	f, err := parquet.OpenFile(file, file.Size(), parquet.ReadBufferSize(int(min(file.Size(), 1<<20))), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, fmt.Errorf("it is damaged, cut short or not Parquet (%s)", err.Error())
	}
	if f.NumRows() == 0 {
		return nil, io.EOF
	}
	group, err := project(parquet.MultiRowGroup(f.RowGroups()...), schema)
	if err != nil {
		return nil, err
	}
	r := &reader{schema: schema, buffer: make([]parquet.Row, 256)}
	r.checks, err = checksOf(group.Schema(), schema)
	if err != nil {
		return nil, err
	}
	r.conversion, err = parquet.Convert(schema, group.Schema())
	r.rows = group.Rows()
	return r, err
}

// survive turns into an error the panic with which parquet-go meets some damage.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("it is damaged, or does not fit the struct (%v)", cause)
	}
}

// project leaves out the columns that schema lacks, so that they are never fetched.
func project(group parquet.RowGroup, schema *parquet.Schema) (parquet.RowGroup, error) {
	if err := requireFields(group.Schema(), schema, ""); err != nil {
		return nil, err
	}
	wanted := parquet.Group{}
	for _, f := range group.Schema().Fields() {
		if fieldNamed(schema, f.Name()) != nil {
			wanted[f.Name()] = f
		}
	}
	switch len(wanted) {
	case 0:
		return nil, fmt.Errorf("it has none of the columns %q, but %q", namesOf(schema), namesOf(group.Schema()))
	case len(group.Schema().Fields()):
		return group, nil
	}
	conversion, err := parquet.Convert(parquet.NewSchema("", wanted), group.Schema())
	if err != nil {
		return nil, err
	}
	return parquet.ConvertRowGroup(group, conversion), nil
}

func (r *reader) SeekToRow(row int64) (err error) {
	defer survive(&err)
	r.ahead, r.end, r.number = nil, nil, row
	return r.rows.SeekToRow(row)
}

func (r *reader) decode(into any) (err error) {
	defer survive(&err)
	if len(r.ahead) == 0 && r.end == nil {
		var n int
		n, r.end = r.rows.ReadRows(r.buffer)
		r.ahead = r.buffer[:n]
	}
	if len(r.ahead) == 0 {
		_ = r.rows.Close() // it only gives back buffers
		return cmp.Or(r.end, io.ErrNoProgress)
	}
	row := r.ahead[:1]
	r.ahead = r.ahead[1:]
	r.number++
	for i, value := range row[0] {
		if check := r.checks[value.Column()]; check != nil {
			if err := check(&row[0][i]); err != nil {
				return &lake.RowError{Line: int(r.number), Text: fmt.Sprint(row[0]), Err: err}
			}
		}
	}
	if _, err := r.conversion.Convert(row); err != nil {
		return err
	}
	return r.schema.Reconstruct(into, row[0])
}
