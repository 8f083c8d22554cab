// Package state tests transforms that keep state, through rejections, replays and faults.
package state
