//go:build race

package crashtest

// thinning divides the size of the long tests, which the race detector slows several times over.
const thinning = 10
