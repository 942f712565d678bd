//go:build !race

package crashtest

const thinning = 1
