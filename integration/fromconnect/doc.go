// Package fromconnect tests init --from-connect by difference. The same topics go through Debezium's JDBC sink in a
// real Kafka Connect worker, and through the job that its configuration was translated into.
package fromconnect
