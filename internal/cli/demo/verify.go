package demo

import (
	"context"
	"fmt"
	"io"

	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/audit"
	"github.com/spillway/spillway/internal/config"
)

// verify does what `spillway verify` does, and takes a table that it cannot compare for a failure.
func verify(ctx context.Context, j *config.Job) (*audit.Summary, error) {
	auditor, err := app.OpenAuditor(j)
	if err != nil {
		return nil, err
	}
	defer auditor.Close()
	summary, err := auditor.Verify(ctx, audit.Request{Found: func(audit.Finding) error { return nil }})
	if err != nil {
		return nil, err
	}
	for _, t := range summary.Tables {
		if t.NotVerified != "" {
			return nil, fmt.Errorf("table %s: %s", t.Table, t.NotVerified)
		}
	}
	return summary, nil
}

func (s *Summary) printVerified(w io.Writer) {
	result := "all agree"
	if s.Verified.Left() > 0 {
		result = s.Verified.Findings()
	}
	fmt.Fprintf(w, "Then `verify` read the messages again, and compared them with the database:\n\n"+
		"  %s rows checked: %s\n\n", inspect.Grouped(s.Verified.Checked), result)
}
