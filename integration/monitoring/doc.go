// Package monitoring tests metrics, logs and the progress bar, and the alert rules and dashboard that rely on them.
package monitoring
