//go:build integration

package crashtest

import "testing"

// The race detector's build thins the plain test out, so this one tries other operations, from another seed.
// Without -race, the plain test leaves none out.
func TestIntegrationNothingIsLostOrDoubledWhicheverStorageOperationFails(t *testing.T) {
	exploreEveryFault(t, 2, 7, ioError, powerCut)
}
