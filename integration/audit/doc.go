// Package audit tests verify and trace, on tables that are right and on tables that have been tampered with.
package audit
