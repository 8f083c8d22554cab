package redrive

import (
	"context"
	"errors"
	"time"
)

// Bounds on a batch, which is what a run that is killed may send again.
const (
	batchEntries = 1000
	batchBytes   = 16 << 20
	// A letter that lacks its message is taken to need this much.
	assumedBytes = 256 << 10
)

// Progress is told of each batch: the offsets passed, out of Size, and the result so far.
type Progress func(passed int64, result *Result)

// run is one pass over the topic.
type run struct {
	*Redrive
	scanner  *scanner
	judge    *judge
	sender   *sender
	trackers map[int32]*tracker
	result   *Result
	// due is when the rate allows the next batch.
	due    time.Time
	warned bool
}

// Preview returns what Send would do, as far as can be known without producing. It changes nothing.
func (r *Redrive) Preview(ctx context.Context, progress Progress) (*Result, error) {
	return r.run(ctx, true, progress)
}

// Send sends the messages back. When ctx ends, it finishes the batch in hand and returns no error.
// The result counts what has been done even if there is an error.
func (r *Redrive) Send(ctx context.Context, progress Progress) (*Result, error) {
	return r.run(ctx, false, progress)
}

func (r *Redrive) run(ctx context.Context, dry bool, progress Progress) (*Result, error) {
	u := &run{
		Redrive:  r,
		scanner:  r.newScanner(),
		judge:    r.newJudge(),
		sender:   r.newSender(),
		trackers: map[int32]*tracker{},
		result: &Result{
			Topic:       r.Topic,
			Group:       r.Group,
			DryRun:      dry,
			Resumed:     r.resumed,
			SentByTopic: map[string]int64{},
			Left:        []*Leftovers{},
		},
	}
	defer u.sender.close()
	for number, p := range r.partitions {
		u.trackers[number] = newTracker(p.checkpoint, r.Filter, r.Force)
	}
	// A group that cannot keep the progress shows before anything is sent.
	err := u.remember(ctx)
	for atEnd := false; err == nil && !atEnd; {
		atEnd, err = u.step(ctx)
		progress(u.passed(), u.result)
	}
	if err != nil && errors.Is(err, ctx.Err()) {
		u.result.Interrupted = true
		err = nil
	}
	return u.result, err
}

func (u *run) step(ctx context.Context) (atEnd bool, err error) {
	batch, atEnd, err := u.gather(ctx)
	if err != nil {
		return false, err
	}
	outgoing, err := u.judge.decide(ctx, batch)
	if err == nil {
		err = u.pace(ctx, len(outgoing))
	}
	if err != nil {
		return false, err
	}

	// From here a signal waits, or the next run would send this batch again.
	ctx = context.WithoutCancel(ctx)
	if u.result.DryRun {
		for _, e := range outgoing {
			e.outcome = sent
		}
	} else if err := u.sender.send(ctx, outgoing); err != nil {
		for _, e := range outgoing {
			if e.outcome == sent {
				u.result.count(e)
			}
		}
		return false, err
	}
	for _, e := range batch {
		u.trackers[e.partition].note(e)
		u.result.count(e)
	}
	if atEnd { // the last offsets may hold no record
		for number, t := range u.trackers {
			t.run.End = u.partitions[number].end
		}
	}
	return atEnd, u.remember(ctx)
}

// gather reads a batch, and screens its entries.
func (u *run) gather(ctx context.Context) (batch []*entry, atEnd bool, _ error) {
	most := float64(batchEntries)
	if u.Rate > 0 && !u.result.DryRun {
		most = u.Rate / 10 // so that the pace is even within a second
	}
	for candidates, bytes := 0.0, 0; candidates < most && len(batch) < batchEntries && bytes < batchBytes; {
		e, err := u.scanner.next(ctx)
		if e == nil {
			return batch, err == nil, err
		}
		batch = append(batch, e)
		u.judge.screen(e)
		if e.outcome == undecided {
			candidates++
		}
		if e.letter != nil && e.letter.message != nil {
			bytes += e.letter.message.size()
		} else if e.outcome == undecided {
			bytes += assumedBytes
		}
	}
	return batch, false, nil
}

// pace waits until the rate allows more messages.
func (u *run) pace(ctx context.Context, messages int) error {
	if u.Rate > 0 && !u.result.DryRun && messages > 0 {
		if now := time.Now(); u.due.Before(now) {
			u.due = now
		}
		select {
		case <-time.After(time.Until(u.due)):
		case <-ctx.Done():
		}
		u.due = u.due.Add(time.Duration(float64(messages) / u.Rate * float64(time.Second)))
	}
	return ctx.Err()
}

func (u *run) remember(ctx context.Context) error {
	if u.result.DryRun {
		return nil
	}
	exact, err := u.commit(ctx, u.trackers)
	if !exact && !u.warned {
		u.warned = true
		u.Log.Warn("there is too much to remember exactly, so a later run may send some messages again", "group", u.Group)
	}
	return err
}

func (u *run) passed() (offsets int64) {
	for _, t := range u.trackers {
		offsets += t.run.End - t.before.first
	}
	return offsets
}
