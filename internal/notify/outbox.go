package notify

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/store"
)

const (
	topCauses = 5
	// A message's causes are sought among the largest searchedCauses of the job.
	searchedCauses = 1000
	causesTimeout  = 2 * time.Second
	retention      = 90 * 24 * time.Hour
)

// change stores a level and its message, unless another member has changed the level since it was read.
func (n *Notifier) change(ctx context.Context, subject store.Subject, to store.Level, m Message) error {
	return n.DB.InTx(ctx, func(tx *db.Tx) error {
		if won, err := n.Store.SetLevel(ctx, tx, subject, to); !won {
			return err
		}
		return n.add(ctx, tx, m)
	})
}

// add leaves the search for causes until later, as the transaction may be one that carries rows.
func (n *Notifier) add(ctx context.Context, tx *db.Tx, m Message) error {
	now, err := store.Now(ctx, tx)
	if err != nil {
		return err
	}
	return n.addAt(ctx, tx, m, now)
}

func (n *Notifier) addAt(ctx context.Context, tx *db.Tx, m Message, at time.Time) error {
	m.stamp(n.Options, at)
	needsCauses := len(m.Causes) > 0 || m.Figures != nil && m.Event != recovered
	return n.Store.AddNotification(ctx, tx,
		store.Notification{ID: m.ID, Body: m.encode(), Draft: needsCauses, Deliveries: n.newDeliveries()}, 0)
}

func (n *Notifier) newDeliveries() []store.Delivery {
	deliveries := make([]store.Delivery, len(n.senders))
	for i, c := range n.senders {
		deliveries[i] = store.Delivery{Channel: c.Name, State: store.Waiting}
	}
	return deliveries
}

// completeDrafts gives each its causes. Those that cannot be found in time are left out.
func (n *Notifier) completeDrafts(ctx context.Context) error {
	drafts, err := n.Store.Drafts(ctx, n.DB)
	if err != nil {
		return err
	}
	byWindow := map[time.Duration][]letterCause{}
	for _, draft := range drafts {
		m, err := decode(draft.Body)
		if err != nil {
			return err
		}
		var window time.Duration
		if m.Figures != nil {
			window = m.Figures.window()
		}
		n.awaitLetters(ctx, &m, window)
		if _, known := byWindow[window]; !known {
			byWindow[window], err = n.readCauses(ctx, window, m.Time)
			if err != nil {
				n.Log.Warn("a notification goes without its causes", "error", err)
			}
		}
		m.adoptCauses(byWindow[window])
		if err := n.Store.CompleteDraft(ctx, n.DB, draft.ID, m.encode()); err != nil {
			return err
		}
	}
	return nil
}

// lettersPatience is how long the message of a stop waits for the letters that have spent its budget.
// It must leave a member that is stopping the time to complete the message.
const lettersPatience = closingAskTimeout / 2

// awaitLetters lets other workers commit the letters that they had reserved when one was refused.
func (n *Notifier) awaitLetters(ctx context.Context, m *Message, window time.Duration) {
	isStop := len(m.Causes) > 0 && m.Figures != nil
	if !isStop || !n.HasLetters {
		return
	}
	// The message goes out with the letters that there are, even if the wait fails.
	_ = retry.Poll(ctx, lettersPatience/10, lettersPatience, func() (bool, error) {
		causes, err := n.readCauses(ctx, window, m.Time)
		counted := int64(1) // the refused row
		for _, c := range causes {
			counted += c.Count
		}
		return err != nil || counted >= m.Figures.Rejected, err
	})
}

// letterCause has the whole name of its table.
type letterCause struct {
	Cause
	table string
}

// adoptCauses gives the message the largest of the causes that concern it. A cause that it has already is that of the
// row which stopped the job. That row has no letter, so it is added to the counts.
func (m *Message) adoptCauses(all []letterCause) {
	var causes []Cause
	for _, c := range all {
		inStage := m.Stage == "" || c.Stage == m.Stage
		isAboutOneTable := m.Table != "" && m.Figures != nil
		inTable := !isAboutOneTable || c.table == m.Table
		if inStage && inTable {
			causes = append(causes, c.Cause)
		}
	}
	for _, own := range m.Causes {
		if i := slices.IndexFunc(causes, func(c Cause) bool { c.Count = own.Count; return c == own }); i >= 0 {
			causes[i].Count += own.Count
		} else {
			causes = append(causes[:min(len(causes), topCauses-1)], own)
		}
	}
	m.Causes = append([]Cause{}, causes[:min(len(causes), topCauses)]...)
}

// readCauses counts the open letters of a window, the largest cause first. The counting reads only an index.
func (n *Notifier) readCauses(
	ctx context.Context, window time.Duration, end time.Time,
) (causes []letterCause, err error) {
	ctx, cancel := context.WithTimeout(ctx, causesTimeout)
	defer cancel()
	var since int64
	if window > 0 {
		since = end.Add(-window - window/30).UnixMilli()
	}
	largest, err := n.Store.Letters().LargestCauses(ctx, n.DB, since, searchedCauses)
	for _, c := range largest {
		causes = append(causes, letterCause{newCause(c.Stage, c.Code, c.Table, c.Fields, c.Count), c.Table})
	}
	slices.SortFunc(causes, func(a, b letterCause) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.String(), b.String()))
	})
	return causes, err
}
