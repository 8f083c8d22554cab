package event

import "testing"

func TestPositionsOrderAnEventAndATruncate(t *testing.T) {
	const hour = 3_600_000
	binlog := func(file, pos int64) Position { return Position{Log: "bin", At: [3]int64{file, pos}} }
	timed := func(p Position, changedAt, sentAt int64) Position {
		p.ChangedAt = changedAt
		p.SentAt = sentAt
		return p
	}
	for name, c := range map[string]struct {
		earlier, later Position
		known          bool
	}{
		"by the place in a file":     {binlog(1, 4), binlog(1, 5), true},
		"by the file":                {binlog(9, 500), binlog(10, 4), true},
		"a message sent again":       {timed(binlog(1, 4), hour, 9*hour), timed(binlog(1, 5), hour, hour), true},
		"a log that starts again":    {timed(binlog(7, 4), hour, hour), timed(binlog(1, 4), 2*hour, 2*hour), true},
		"a source's clock, ahead":    {timed(binlog(1, 4), 9*hour, hour), timed(binlog(1, 5), hour, hour), true},
		"by the connector's time":    {Position{SentAt: 5}, timed(binlog(1, 4), 0, 6), true},
		"not by the source's time":   {Position{ChangedAt: 5}, Position{ChangedAt: hour}, false},
		"not in one millisecond":     {Position{SentAt: 5}, Position{SentAt: 5}, false},
		"not in two logs":            {binlog(1, 4), Position{Log: "lsn", At: [3]int64{0, 9}}, false},
		"not at one and the same":    {binlog(1, 4), binlog(1, 4), false},
		"not with nothing to go by ": {Position{}, binlog(1, 4), false},
	} {
		forth, known := c.earlier.Compare(c.later)
		back, knownBack := c.later.Compare(c.earlier)
		if known != c.known || knownBack != c.known || known && (forth >= 0 || back <= 0) {
			t.Errorf("%s: got %d, %t and back %d, %t", name, forth, known, back, knownBack)
		}
	}
}

func TestPlacesOrderAnEventAndAStatement(t *testing.T) {
	const hour = 3_600_000
	inLog := func(file, changedAt int64) Position {
		return Position{Log: "bin", At: [3]int64{file}, ChangedAt: changedAt}
	}
	for name, c := range map[string]struct {
		event, statement Position
		want             int
	}{
		"sent again after it":     {Position{ChangedAt: hour, SentAt: 3 * hour}, Position{ChangedAt: 2 * hour, SentAt: 2 * hour}, -1},
		"while it ran":            {inLog(1, 2*hour), inLog(2, hour), -1},
		"after a failover":        {inLog(2, 25*hour), inLog(900, hour), 1},
		"in the very same second": {Position{ChangedAt: hour}, Position{ChangedAt: hour + 500}, 0},
	} {
		if got := (Place{Position: c.event}).Compare(Place{Position: c.statement, Partition: 1}); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
