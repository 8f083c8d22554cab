package format

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway/spillway/row"
)

// Origin is what a change event says of where it comes from. Its texts point into the message.
type Origin struct {
	// Connector is the name of Debezium's, such as mysql.
	Connector string   `json:"-"`
	Position  Position `json:"position"`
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
		o.Position.addDebezium(name, value)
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

// Position is an event's place in its source's log. It is stored as JSON.
type Position struct {
	// Log is empty if the event gives no place. Only places in one log have an order.
	Log string `json:"log,omitempty"`
	// At is the file, the place in it, and the row of a statement, as far as the log has them.
	At [3]int64 `json:"at"`
	// ChangedAt is the source's time and SentAt the connector's, in milliseconds, or 0. Only the connector's
	// follows the log: MySQL gives the time at which a statement began, before it waited for its locks.
	ChangedAt int64 `json:"changed_at,omitempty"`
	SentAt    int64 `json:"sent_at,omitempty"`
}

// clockMargin is by how many milliseconds the clocks of a connector's workers may differ.
const clockMargin = 10_000

// IsKnown reports whether the position may have an order with another.
func (p Position) IsKnown() bool { return p.Log != "" || p.SentAt != 0 }

// Compare returns the order of a truncate and another event of its table, and whether they have one. For any two
// events it would not hold, as PostgreSQL sends transactions whose places interleave.
func (p Position) Compare(other Position) (order int, known bool) {
	switch {
	case p.happenedAfterSending(other):
		return 1, true
	case other.happenedAfterSending(p):
		return -1, true
	case p.SharesLog(other) && p.At != other.At:
		return slices.Compare(p.At[:], other.At[:]), true
	default:
		return cmp.Compare(p.SentAt, other.SentAt), p.SentAt != 0 && other.SentAt != 0 && p.SentAt != other.SentAt
	}
}

// IsSame reports whether two events have one place, as a message has that is delivered again.
func (p Position) IsSame(other Position) bool { return p.SharesLog(other) && p.At == other.At }

// SharesLog reports whether both events have a place in one log.
func (p Position) SharesLog(other Position) bool { return p.Log != "" && p.Log == other.Log }

// happenedAfterSending outranks the log, whose places start again after a failover or a restore.
func (p Position) happenedAfterSending(other Position) bool {
	return other.SentAt != 0 && min(p.ChangedAt, p.SentAt) > other.SentAt+clockMargin
}

func (p *Position) addDebezium(name string, value row.Value) {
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
