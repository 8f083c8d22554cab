//go:build integration && !race

package faults

const backlogMessages, backlogMegabytes = 2000, 400
