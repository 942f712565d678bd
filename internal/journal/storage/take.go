package storage

import "path/filepath"

// Take keeps jobs and other callers out of s until release is called, if s is a directory. Other storage has
// no lock, and only the log's fence.
func Take(s Storage) (release func(), err error) {
	d, ok := s.(*Directory)
	if !ok {
		return func() {}, nil
	}
	unlock, err := d.Lock()
	if err != nil {
		return nil, err
	}
	return func() { _ = unlock() }, nil // the lock ends with the process at the latest
}

// Vacate removes s if it is a directory that has no files but the storage's own hidden ones.
func Vacate(s Storage) error {
	d, ok := s.(*Directory)
	if !ok {
		return nil
	}
	if err := d.RemoveTemporaries(); err != nil {
		return err
	}
	if err := unlessAbsent(d.fs.Remove(filepath.Join(d.path, lockName))); err != nil {
		return err
	}
	_ = d.fs.Remove(d.path) // it stays if someone else has put files in it
	return nil
}
