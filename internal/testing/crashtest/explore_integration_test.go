//go:build integration

package crashtest

import "testing"

// The race detector's build thins the plain test out, so this one leaves out no operation.
func TestIntegrationNothingIsLostOrDoubledWhicheverStorageOperationFails(t *testing.T) {
	exploreEveryFault(t, 2, 1, ioError, powerCut)
}
