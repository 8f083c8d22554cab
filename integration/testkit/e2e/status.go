package e2e

import (
	"encoding/json"
	"time"
)

// Status is the output of "status --json". It shares no type with the program, so that a renamed field shows.
type Status struct {
	Job     string   `json:"job"`
	State   string   `json:"state"`
	Reason  string   `json:"reason"`
	Members int      `json:"members"`
	Lag     *int64   `json:"lag"`
	Outages []Outage `json:"outages"`
	Ledger
	PendingLetters int          `json:"pending_letters"`
	DroppedLetters int          `json:"dropped_letters"`
	Unpublished    int          `json:"unpublished_letters"`
	Budgets        []Budget     `json:"budgets"`
	Tables         []TableCount `json:"tables"`
	Partitions     []Partition  `json:"partitions"`
	Warnings       []string     `json:"warnings"`

	FilterCounts  []FilterCount  `json:"filtered_by_reason"`
	Verifications []Verification `json:"verifications"`
}

// Outage is a server that the members are waiting for.
type Outage struct {
	Server string    `json:"server"`
	Since  time.Time `json:"since"`
}

// FilterCount is how many rows were filtered for one reason.
type FilterCount struct {
	Reason string `json:"reason"`
	Rows   int    `json:"rows"`
}

// Verification is a table's latest.
type Verification struct {
	Table       string       `json:"table"`
	At          time.Time    `json:"verified_at"`
	Differences int          `json:"differences"`
	UpTo        []NextOffset `json:"up_to"`
}

// NextOffset is the first offset of a partition that a verification did not cover.
type NextOffset struct {
	Topic     string `json:"topic"`
	Partition int    `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Ledger counts source rows.
type Ledger struct {
	Consumed int `json:"consumed"`
	Written  int `json:"written"`
	Filtered int `json:"filtered"`
	Rejected int `json:"rejected"`
}

// Budget is one stage's counts.
type Budget struct {
	Stage    string `json:"stage"`
	Mode     string `json:"mode"`
	Entered  int    `json:"entered"`
	Rejected int    `json:"rejected"`
}

// TableCount is what the job has done to one table.
type TableCount struct {
	Table      string     `json:"table"`
	Inserts    int        `json:"inserts"`
	Updates    int        `json:"updates"`
	Deletes    int        `json:"deletes"`
	Rejections int        `json:"rejections"`
	Delay      *float64   `json:"delay_seconds"`
	LastChange *time.Time `json:"last_change"`
}

// Partition is the job's progress in one partition.
type Partition struct {
	Topic     string `json:"topic"`
	Partition int    `json:"partition"`
	Offset    int64  `json:"offset"`
	End       int64  `json:"end"`
	Lag       int64  `json:"lag"`
	Owner     string `json:"owner"`
}

// Status runs "status --json", which must succeed.
func (s *Sandbox) Status() Status {
	s.t.Helper()
	var status Status
	s.Run("status", "--json").Expect(0).Decode(&status)
	return status
}

// Decode reads stdout, which must be one JSON value and nothing else.
func (r Result) Decode(into any) {
	r.t.Helper()
	must(r.t, "reading the output of "+r.line+": "+r.Stdout, json.Unmarshal([]byte(r.Stdout), into))
}
