// Package debezium copies databases through real Debezium connectors and Spillway, and compares each copy with its
// source cell by cell. It also reads topics whose schemas are in a real registry.
package debezium
