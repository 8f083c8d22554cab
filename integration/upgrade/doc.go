// Package upgrade tests that what a release has stored stays usable, and that what a newer one stores is refused.
package upgrade
