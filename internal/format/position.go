package format

import (
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/row"
)

// Origin is what a change event says of where it comes from. Its texts point into the message.
type Origin struct {
	// Connector is the name of Debezium's, such as mysql.
	Connector string         `json:"-"`
	Position  event.Position `json:"position"`
	// ServerName is the connector's topic.prefix, and ServerID the MySQL server's that made the change.
	ServerName string `json:"server_name,omitempty"`
	ServerID   int64  `json:"server_id,omitempty"`
	// Transaction is PostgreSQL's id, and PreviousCommit the place of the commit before it, or 0.
	Transaction    int64 `json:"transaction,omitempty"`
	PreviousCommit int64 `json:"previous_commit,omitempty"`
	IsSnapshot     bool  `json:"is_snapshot,omitempty"`
}

// postgresLog is the Log of PostgreSQL's positions.
const postgresLog = "lsn"

// addDebezium takes in a member of an event's source block.
func (o *Origin) addDebezium(name string, value row.Value) {
	switch {
	case name == "connector":
		o.Connector = textOf(value)
	case name == "name":
		o.ServerName = textOf(value)
	case name == "sequence": // such as ["27717100","27717176"]
		first, _, _ := strings.Cut(textOf(value), ",")
		if digits := strings.Trim(first, `[" `); digits != "" && digits != "null" {
			o.PreviousCommit, _ = strconv.ParseInt(digits, 10, 64)
		}
	case name == "server_id" && value.Kind() == row.Int:
		o.ServerID = value.Int()
	case name == "txId" && value.Kind() == row.Int:
		o.Transaction = value.Int()
	default:
		addToPosition(&o.Position, name, value)
	}
}

// HidesCascades reports whether the source's log lacks the changes that its foreign keys make, as MySQL's does.
// A flattened message that names no connector may be from such a source.
func (c Config) HidesCascades(origin Origin) bool {
	return c.Name.IsMySQL() || origin.Connector == "mysql" || origin.Connector == "mariadb" ||
		origin.Connector == "" && c.Debezium.Flattening == Flattened
}

// IsMySQL reports whether the format's events can only come from MySQL's log.
func (n Name) IsMySQL() bool { return n == CanalJSON || n == MaxwellJSON }

func addToPosition(p *event.Position, name string, value row.Value) {
	switch {
	case name == "file":
		file := textOf(value)
		dot := strings.LastIndexByte(file, '.')
		number, err := strconv.ParseInt(file[dot+1:], 10, 64)
		if err == nil && dot > 0 {
			p.Log = file[:dot]
			p.At[0] = number
		}
	case value.Kind() != row.Int:
	case name == "lsn":
		p.Log = postgresLog
		p.At[1] = value.Int()
	case name == "pos":
		p.At[1] = value.Int()
	case name == "row":
		p.At[2] = value.Int()
	}
}
