// Package faultcases holds whole jobs to their promises under crashes, downtime, skew and stops.
//
// It has only tests. Each stages one case through the public API, in a synctest bubble. Package
// simulator looks for the cases that nobody has thought of.
package faultcases
