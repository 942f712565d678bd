// Package statecases holds whole jobs to what docs/state.md promises, with a disk for state that lives in memory.
package statecases
