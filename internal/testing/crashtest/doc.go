// Package crashtest holds only tests. They run whole jobs through the public API on a disk that fails
// and forgets, and check that nothing acknowledged is lost and nothing is doubled.
package crashtest
