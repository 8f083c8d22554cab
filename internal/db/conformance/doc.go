// Package conformance is the one suite that every database must pass. It tests the database's dialect, and then the
// bookkeeping and the sink on top of that. databases_test.go lists the databases.
package conformance
