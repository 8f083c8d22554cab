package offsets

import (
	"path/filepath"
	"time"

	"github.com/spillway/spillway/internal/db"
)

// A member reports every Heartbeat, and counts as gone once it has been silent for MemberLifetime.
const (
	Heartbeat      = time.Second
	MemberLifetime = 10 * time.Second
)

// Member is one running process of a job.
type Member struct {
	ID string
	// Joined is set once the consumer group has given it an assignment, even an empty one.
	Joined bool
	// SharesBudget is set if it counts budgets in Redis.
	SharesBudget bool
	// Stall has its encoded retry.Outages.
	Stall string
	Setup Setup
	// SeenAt and Silence come from the database's clock.
	SeenAt  int64
	Silence time.Duration
}

// Alive reports whether the member has been heard from lately.
func (m Member) Alive() bool { return m.Silence < MemberLifetime }

// Setup is what a member's job file says of where it reads and writes.
type Setup struct {
	Group string `json:"group"`
	// Destinations names the tables and the other sinks, in order.
	Destinations []string `json:"destinations"`
	// Bookkeeping is the address at which the member reaches these tables. A copy of them has another.
	Bookkeeping string `json:"bookkeeping"`
	FileVersion string `json:"file_version"`
}

// NewSetup returns that of a job file. Its Destinations are known only once the sink has been asked.
func NewSetup(group, fileVersion string, home db.Settings) Setup {
	home.User = ""
	if home.Abilities().IsFile && !home.InMemory() {
		if path, err := filepath.Abs(home.Name); err == nil {
			home.Name = path
		}
	}
	return Setup{Group: group, Bookkeeping: home.OwnPlace(), FileVersion: fileVersion}
}

// WithDestinations returns a copy that has them.
func (s Setup) WithDestinations(destinations []string) Setup {
	s.Destinations = destinations
	return s
}

// IsKnown is false for what format 1 stored, and for a job that has never started.
func (s Setup) IsKnown() bool { return s.Group != "" }
