package replay

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/expr"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// storedRepair is the part of Params that changes rows, as the activity log keeps it.
type storedRepair struct {
	Set     []string `json:"set"`
	Patch   string   `json:"patch"`
	Payload []byte   `json:"payload"`
}

func (o Params) repairs() bool { return len(o.Set) > 0 || o.Patch != "" || o.Payload != nil }

func (o Params) encodeRepair() []byte {
	encoded, _ := json.Marshal(storedRepair{Set: o.Set, Patch: o.Patch, Payload: o.Payload}) // texts always encode
	return encoded
}

// Repeater reads letters as one replay once did, so that verify knows what that wrote.
type Repeater struct{ rereader *rereader }

// NewRepeater takes the replay's stored repair, which is nil if it made none.
func NewRepeater(j *Options, stored []byte) (*Repeater, error) {
	var was storedRepair
	if stored != nil {
		if err := json.Unmarshal(stored, &was); err != nil {
			return nil, fmt.Errorf("read a stored repair: %w", err)
		}
	}
	options := Params{Set: was.Set, Patch: was.Patch, Payload: was.Payload}
	repair, err := newRepair(j, options)
	if err != nil {
		return nil, err
	}
	return &Repeater{rereader: newRereader(repair, nil, options)}, nil
}

// IsRepeatable is false for a patch that reads the clock or draws a random value.
func (r *Repeater) IsRepeatable() bool {
	patch := r.rereader.repair.patch
	return patch == nil || !slices.ContainsFunc(patch.items, func(item expr.Item) bool { return item.Expr.IsVolatile() })
}

// Sources returns the repaired source rows of a letter, which must have its message.
func (r *Repeater) Sources(ctx context.Context, l *dlq.Letter) ([]pipeline.Source, error) {
	record := l.Record()
	if r.rereader.payload != nil {
		record.Value = r.rereader.payload
	}
	feed := r.rereader.repair.job.Pipeline.Source.FeedOf(record.Topic)
	decoded, err := r.rereader.reader.Decode(ctx, feed, record)
	if err != nil {
		return nil, err
	}
	c := candidate{Letter: l, record: record}
	r.rereader.addSources(feed, &c, decoded)
	return c.sources, nil
}

// saveReplays records which letters the transaction has written.
func (t *transaction) saveReplays(ctx context.Context, tx *db.Tx) error {
	filtered := map[string]bool{}
	for _, id := range t.done.replayed {
		filtered[id] = false
	}
	for _, id := range t.done.filtered {
		filtered[id] = true
	}
	var written []store.Replay
	for _, c := range t.done.candidates {
		wasFiltered, wasReplayed := filtered[c.ID]
		changesState := t.rereader.reader.Memory != nil && len(c.Rows) == 0
		if !wasReplayed || wasFiltered && !changesState || c.SourceRows == dlq.TotalRows {
			continue
		}
		written = append(written, store.Replay{
			LetterID:   c.ID,
			Cursor:     offsets.Cursor{Offset: c.Offset, Index: c.Index},
			SourceRows: c.SourceRows,
			ActionID:   t.action,
			Repaired:   c.keeps != nil,
			Forced:     t.force,
		})
	}
	if err := t.store.SaveReplays(ctx, tx, t.batch[0].Partition, written); err != nil {
		return fmt.Errorf("write spillway_replays: %w", err)
	}
	return nil
}
