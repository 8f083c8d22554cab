//go:build !race

package faults

const backlogMessages, backlogMegabytes = 2000, 400
