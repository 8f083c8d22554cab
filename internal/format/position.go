package format

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spillway/spillway/row"
)

// Origin is what a change event says of where it comes from. Its texts point into the message.
type Origin struct {
	// Connector is the name of Debezium's, such as mysql.
	Connector string
	Position  Position
}

// HidesCascades reports whether the source's log lacks the changes that its foreign keys make, as MySQL's does.
func (n Name) HidesCascades(origin Origin) bool {
	return n == CanalJSON || n == MaxwellJSON || origin.Connector == "mysql" || origin.Connector == "mariadb"
}

// Position is an event's place in its source's log.
type Position struct {
	// Log is empty if the event gives no position. Only positions in one log have an order.
	Log string
	// At is the file, the place in it, and the row of a statement, as far as the log has them.
	At [3]int64
}

// Compare returns the order of two positions, and whether they have one.
func (p Position) Compare(other Position) (order int, known bool) {
	return slices.Compare(p.At[:], other.At[:]), p.Log != "" && p.Log == other.Log
}

// addDebezium takes in a member of an event's source block.
func (p *Position) addDebezium(name string, value row.Value) {
	switch {
	case name == "file":
		file := textOf(value)
		dot := strings.LastIndexByte(file, '.')
		if number, err := strconv.ParseInt(file[dot+1:], 10, 64); err == nil && dot > 0 {
			p.Log = file[:dot]
			p.At[0] = number
		}
	case value.Kind() != row.Int:
	case name == "lsn":
		p.Log = "lsn"
		p.At[1] = value.Int()
	case name == "pos":
		p.At[1] = value.Int()
	case name == "row":
		p.At[2] = value.Int()
	}
}
