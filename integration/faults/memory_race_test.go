//go:build race

package faults

// The race detector takes several times the memory and the time. With no bound, this backlog takes over 2 GB under it.
const backlogMessages, backlogMegabytes = 800, 1200
