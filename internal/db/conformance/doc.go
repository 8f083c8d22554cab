// Package conformance is the one suite that every database must pass. It tests the database's dialect, and then the
// bookkeeping and the sink on top of that. A new database needs only an entry in databases_test.go.
package conformance
