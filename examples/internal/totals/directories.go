package totals

import (
	"errors"
	"os"
	"path/filepath"
)

// CheckDirectories refuses a job that would read what it writes. in may be empty.
func CheckDirectories(in, out, checkpoint string) error {
	if SamePath(in, out) || SamePath(in, checkpoint) || SamePath(out, checkpoint) {
		return errors.New("-dir, -out and -checkpoint must be different directories")
	}
	return nil
}

// SamePath reports whether two paths are one. It follows links, and also compares directories that are yet to be made.
func SamePath(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return os.SameFile(infoA, infoB)
	}
	fullA, errA := filepath.Abs(a)
	fullB, errB := filepath.Abs(b)
	return a != "" && errA == nil && errB == nil && fullA == fullB
}
