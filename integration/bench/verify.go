package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

const targetVerifyMB = 300

// measureVerify sets `spillway verify` against the run of inserts that loaded its table, which is a job's fastest work.
func measureVerify(ctx context.Context, s *stage) error {
	if s.keys < 1 {
		return errors.New("-keys must be at least 1")
	}
	w := orders(s.keys)
	w.noBulkLoad = true
	t, err := s.topic(ctx, w)
	if err != nil {
		return err
	}
	for _, d := range s.databases {
		if err := errors.Join(s.loadAndVerify(ctx, d, t), d.drop(ctx)); err != nil {
			return fmt.Errorf("%s: %w", d, err)
		}
	}
	return nil
}

func (s *stage) loadAndVerify(ctx context.Context, d *database, t *topic) error {
	j, err := s.prepareJob(ctx, d, t, variant{})
	if err != nil {
		return err
	}
	load, err := j.measure(ctx, nil, "run")
	if err != nil {
		return err
	}
	var output bytes.Buffer
	check, err := j.measure(ctx, &output, "verify", "--json")
	if err == nil {
		err = expectAllAgree(output.Bytes(), t.rows)
	}
	if err != nil {
		return fmt.Errorf("%w\n%.2000s", err, &output)
	}
	// The checksum comes last, so that it does not warm the server's cache for verify.
	if err := s.verifyJob(ctx, d, t, j); err != nil {
		return err
	}

	table := newTable()
	fmt.Fprintf(table, "%s: %d keys, all checked and nothing found\n\n\tTIME\tCPU S\tPEAK MB\n", d, t.rows)
	show := func(name string, m measurement) {
		fmt.Fprintf(table, "%s\t%s\t%.1f\t%.0f\n", name, m.took.Round(10*time.Millisecond), m.cpu.Seconds(), m.peakMB)
	}
	show("Load", load)
	show("Verify", check)
	ratio := check.took.Seconds() / load.took.Seconds()
	fmt.Fprintf(table, "\nVerify's time\t%.2f of the load's\tat most 1\t%s\n", ratio, verdict(ratio <= 1))
	fmt.Fprintf(table, "Its peak memory\t%.0f MB\tunder %d\t%s\n\n", check.peakMB, targetVerifyMB,
		verdict(check.peakMB < targetVerifyMB))
	return table.Flush()
}

// expectAllAgree takes the output of `verify --json`, which must be a summary and no finding.
func expectAllAgree(output []byte, keys int) error {
	type counts struct{ Checked, Missing, Different, Extra, Unknown, Unchecked int }
	var got counts
	if err := json.Unmarshal(output, &got); err != nil {
		return fmt.Errorf("read the summary: %w", err)
	}
	if want := (counts{Checked: keys}); got != want {
		return fmt.Errorf("the summary has %+v, want %+v", got, want)
	}
	return nil
}
