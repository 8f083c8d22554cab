// Package queue tests the error queue by its commands: finding, replaying, settling and redriving letters.
package queue
