//go:build integration && race

package faults

// The race detector takes several times the memory and the time.
const backlogMessages, backlogMegabytes = 500, 1200
