// Package chaos is the seeded fault suite. Real members move rows from real Kafka to a keyless SQL table, and upserts
// and deletes to a keyed one, while they are killed, frozen and cut off. A checker that shares no code with them
// accounts for every row, and `spillway verify` must agree with it.
//
// A short run is part of `make test`. `make chaos` is the long one, which also has three brokers, a replica that is
// promoted, and PgBouncer. The seed fixes the rows and the faults and their order, though not the instant at which each
// fault lands.
package chaos
