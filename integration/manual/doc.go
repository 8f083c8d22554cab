// Package manual runs the jobs, commands and grants that the manual and --help show.
package manual
