// Package chaos is the seeded fault suite. Real members move rows from real Kafka to a keyless SQL
// table while they are killed, frozen and cut off, and a checker that shares no code with them then
// accounts for every row. `spillway verify` must agree with it.
//
// A short run is part of `make test`; `make chaos` is the long one. The seed fixes the rows and the
// faults and their order, though not the instant at which each fault lands.
package chaos
