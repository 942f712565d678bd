package filesink

import (
	"context"

	"github.com/millrace/millrace/internal/fault"
)

// CheckRows returns the rows that the format cannot write.
func (s *Sink[C, T]) CheckRows(ctx context.Context, _ C, rows []T) (map[int]error, error) {
	refused := map[int]error{}
	for i := range rows {
		err := fault.Catch("the row's encoding", func() error {
			_, err := s.format.append(nil, rows[i:i+1])
			return err
		})
		if err != nil {
			refused[i] = err
		}
	}
	return refused, context.Cause(ctx)
}
