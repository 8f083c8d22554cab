// Command spillway moves rows from Kafka to SQL, and turns the bad ones into dead letters.
package main

import (
	"os"

	"github.com/spillway/spillway/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
