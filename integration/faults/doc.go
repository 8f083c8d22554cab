// Package faults aims one named fault at a time at real members: rebalances, outages, hostile data on
// the error path, and changes made behind the job's back. Package chaos throws them at random.
package faults
