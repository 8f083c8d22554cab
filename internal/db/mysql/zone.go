package mysql

import (
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/db"
)

// The server computes DEFAULT now() in the session's zone, and reads a TIMESTAMP in it too. In a zone whose
// clocks go back, no text could name a moment of the repeated hour. So a transaction takes the fixed offset
// that the server's zone has at its start, and each moment is shifted by the session's offset as it is read.

// sessionOffset is how far the session's clock is ahead of UTC.
const sessionOffset = "INTERVAL TIMESTAMPDIFF(SECOND,UTC_TIMESTAMP,NOW()) SECOND"

// learnZone keeps the zone of the first connection, so that all statements agree on how to spell a moment.
func (d *dialect) learnZone(zone, systemZone string) {
	if slices.Contains([]string{"+00:00", "UTC", "Etc/UTC"}, zone) || zone == "SYSTEM" && systemZone == "UTC" {
		zone = ""
	}
	d.zone.CompareAndSwap(nil, &zone)
}

// isShifted reports whether sessions may be in another zone than UTC.
func (d *dialect) isShifted() bool {
	zone := d.zone.Load()
	return zone != nil && *zone != ""
}

// sessionZone returns an expression for the offset that the server's zone has now, such as -05:00.
func (d *dialect) sessionZone() string {
	if !d.isShifted() {
		return "'+00:00'"
	}
	offset := fmt.Sprintf("TIMEDIFF(CONVERT_TZ(UTC_TIMESTAMP, '+00:00', %s), UTC_TIMESTAMP)",
		db.Literal(d, *d.zone.Load()))
	if d.server.Load().mariaDB {
		offset = "LEAST(" + offset + ", TIME '13:00:00')" // it takes no larger one
	}
	return "REPLACE(CONCAT('+', TIME_FORMAT(" + offset + ", '%H:%i')), '+-', '-')"
}

// isShiftedColumn reports whether the server reads and shows a column's values in a zone other than UTC.
func (d *dialect) isShiftedColumn(column *db.Column) bool {
	return d.isShifted() && column.Class == db.Instant
}

// ReadColumn leaves a zero date as it is.
func (d *dialect) ReadColumn(quoted string, column *db.Column) string {
	if !d.isShiftedColumn(column) {
		return quoted
	}
	return fmt.Sprintf("COALESCE(%s - %s, %[1]s)", quoted, sessionOffset)
}
