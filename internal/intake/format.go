package intake

import (
	"bytes"
	"fmt"

	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/fault"
	"github.com/millrace/millrace/internal/lines"
)

// Format says what the items of a block are.
type Format struct {
	Type *raw.Type // of items and records alike
	// Text says that the items are runs of whole lines, whose records are those lines. They are stored as
	// the text itself. Otherwise the items are the records.
	Text bool

	size func(raw.Slice) int64
}

// Records returns the format whose items are records of a type.
func Records(t *raw.Type) Format { return Format{Type: t, size: clone.Size(t)} }

// Text returns the format of lines.
func Text() Format { return Format{Type: raw.TypeFor[string](), Text: true} }

// Load measures items.
func (f Format) Load(items raw.Slice) Load {
	if !f.Text {
		return Load{Items: items, Records: int64(items.Len), Bytes: max(f.size(items), int64(items.Len))}
	}
	const header = 16 // of each run's string, which matters when lines trickle in
	load := Load{Items: items}
	for _, run := range raw.As[string](items) {
		load.Records += int64(lines.Count(run))
		load.Bytes += int64(len(run)) + header
	}
	return load
}

// encodeRecords returns the stored forms of records, one after the other.
func (f Format) encodeRecords(records raw.Slice) (data []byte, err error) {
	coder, err := codec.Of(f.Type)
	if err == nil {
		err = fault.Catch("a record's own encoding", func() (err error) {
			data, err = coder.Append(nil, f.Type.Column(records, 0))
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("dstream: a record cannot be logged, so none of those given with it was taken: %w", err)
	}
	return data, nil
}

// Decode returns the items of a stored block.
func (f Format) Decode(data []byte) (raw.Slice, error) {
	if f.Text {
		return raw.Erase([]string{raw.String(data)}), nil
	}
	coder, err := codec.Of(f.Type)
	if err != nil {
		return raw.Slice{}, err
	}
	return coder.DecodeArray(data)
}

// Block is the items of one or more loads.
type Block struct {
	Items   raw.Slice
	Range   *Range // if set, the items have yet to be read
	format  Format
	encoded [][]byte // of each load, if they were encoded on their way in
	credits int64
}

// Encode implements messages.Block.
func (b *Block) Encode() ([][]byte, error) {
	if b.format.Text {
		pieces := make([][]byte, b.Items.Len)
		for i, run := range raw.As[string](b.Items) {
			pieces[i] = raw.Bytes(run)
		}
		return pieces, nil
	}
	pieces := [][]byte{codec.AppendArrayHead(nil, b.Items.Len)}
	if b.encoded != nil {
		pieces, b.encoded = append(pieces, bytes.Join(b.encoded, nil)), nil
		return pieces, nil
	}
	data, err := b.format.encodeRecords(b.Items)
	return append(pieces, data), err
}
