package journal

import "github.com/millrace/millrace/messages"

// Move says where a source is to go on. With neither a time nor offsets, that is where it would in a new job.
// Its keys are part of the stored format.
type Move struct {
	Time messages.Time `cbor:"1,keyasint,omitempty"` // for all partitions; 0 for none
	// All says that every partition is moved, and not only those in Offsets.
	All     bool             `cbor:"2,keyasint,omitempty"`
	Offsets map[string]int64 `cbor:"3,keyasint,omitempty"` // by partition
	// KeepWindows leaves the operators behind the source as they are.
	KeepWindows bool `cbor:"4,keyasint,omitempty"`
}

// Covers reports whether the move is of a partition.
func (m *Move) Covers(partition string) bool {
	_, named := m.Offsets[partition]
	return m.All || named
}
