// Package jobs tests many jobs in one process: what they share, their failures, and changes of their files.
package jobs
