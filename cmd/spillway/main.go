// Command spillway moves rows from Kafka to SQL, and turns the bad ones into dead letters.
package main

import "github.com/spillway/spillway"

func main() { spillway.Main() }
