package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/store"
)

// record stores when each table was verified. Only a verification of all that the topics have clears its differences.
func (v *verification) record(ctx context.Context) error {
	earlier, _, err := v.before.Verifications(ctx, v.dbs.Store)
	if err != nil {
		return err
	}
	return v.dbs.Store.InTx(ctx, func(tx *db.Tx) error {
		for _, t := range v.tables {
			if t.refusal != "" || len(t.streams) == 0 {
				continue
			}
			latest := store.Verification{Table: t.String(), At: time.Now(), Differences: t.counts.Left()}
			var known int64
			if i := slices.IndexFunc(earlier, func(e store.Verification) bool { return e.Table == latest.Table }); i >= 0 {
				known = earlier[i].Differences
			}
			switch {
			case !v.request.Since.IsZero(), len(v.request.SkipColumns) > 0: // it may have found the same rows again
				latest.Differences = max(latest.Differences, known)
			case len(v.request.from) > 0:
				latest.Differences += known
			}
			latest.UpTo = v.reached(func(p *partition) bool { return t.streams[p.stream] })
			if err := v.before.SaveVerification(ctx, tx, latest); err != nil {
				return err
			}
			if v.request.from != nil && known == 0 && latest.Differences > 0 {
				if err := v.announce(ctx, tx, t); err != nil {
					return err
				}
			}
		}
		if v.request.from == nil {
			return v.forgetRetired(ctx, tx, earlier)
		}
		all := v.reached(func(*partition) bool { return true })
		return v.before.SaveVerification(ctx, tx, store.Verification{At: time.Now(), UpTo: all})
	})
}

// forgetRetired ends the alerts of the tables that no message is for any more.
func (v *verification) forgetRetired(ctx context.Context, tx *db.Tx, earlier []store.Verification) error {
	if len(v.request.Tables) > 0 || !v.request.Since.IsZero() {
		return nil
	}
	for _, old := range earlier {
		if slices.ContainsFunc(v.tables, func(t *table) bool { return t.String() == old.Table && len(t.streams) > 0 }) {
			continue
		}
		if err := v.before.ForgetVerification(ctx, tx, old.Table); err != nil {
			return err
		}
	}
	return nil
}

func (v *verification) reached(takes func(*partition) bool) []store.NextOffset {
	reached := []store.NextOffset{}
	for _, p := range v.partitions {
		if takes(p) {
			reached = append(reached, store.NextOffset{Topic: p.Topic, Partition: p.Number, Offset: p.committed.Offset})
		}
	}
	return reached
}

// announce is once for each table, until a verification has found all of it right.
func (v *verification) announce(ctx context.Context, tx *db.Tx, t *table) error {
	summary := fmt.Sprintf("Table %s differs from its topic: rows are %s. `spillway verify` lists them.",
		t, t.counts.Findings())
	_, err := v.before.Log(ctx, tx, dlq.Action{Who: dlq.TheJob, Action: "verify", Selection: t.String(), Outcome: summary})
	if err != nil || v.job.Announce == nil {
		return err
	}
	return v.job.Announce(ctx, tx, t.String(), summary)
}

// VerifyNew checks what the job has written since the last call by any of its members, if that was so long ago.
// Otherwise it returns nil.
func (a *Auditor) VerifyNew(ctx context.Context, every time.Duration) (*Summary, error) {
	request := Request{from: map[kafka.Partition]int64{}, Found: func(Finding) error { return nil }}
	_, last, err := store.Job{Name: a.job.Letters.JobName}.Verifications(ctx, a.dbs.Store)
	if err != nil || time.Since(last.At) < every {
		return nil, err
	}
	// A chain that keeps state is worked out from the start each time.
	if !chain.KeepsState(a.job.Pipeline.Chain) {
		for _, next := range last.UpTo {
			request.from[kafka.Partition{Topic: next.Topic, Number: next.Partition}] = next.Offset
		}
	}
	return a.Verify(ctx, request)
}
