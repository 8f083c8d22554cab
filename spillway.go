// Package spillway is the spillway command as a library, for a program that adds transforms of its own.
package spillway

import (
	"os"

	"github.com/spillway/spillway/internal/cli"
	"github.com/spillway/spillway/internal/cli/headroom"
	"github.com/spillway/spillway/transforms"
)

// Main runs the process's command line, and exits. Job files may name the built-in transforms and the
// extra ones, each of which is a transforms.Spec.
func Main(extra ...transforms.Plugin) {
	headroom.Limit()
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr, extra...))
}
