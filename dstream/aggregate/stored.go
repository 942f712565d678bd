package aggregate

import (
	"errors"
	"fmt"
)

// formatVersion is the first byte of a stored sketch.
const formatVersion = 1

// afterVersion returns what follows the version in a stored sketch.
func afterVersion(data []byte) ([]byte, error) {
	if len(data) == 0 {
		return nil, errors.New("aggregate: a stored sketch is empty")
	}
	if data[0] != formatVersion {
		return nil, fmt.Errorf("aggregate: a stored sketch has format %d, and this program reads %d; use a newer release", data[0], formatVersion)
	}
	return data[1:], nil
}

// must is for the errors that the sketches give only for settings other than ours.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
