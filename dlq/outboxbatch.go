package dlq

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

// destinations is a set of places that a letter has still to be published to.
type destinations uint8

const (
	toTopic destinations = 1 << iota
	// toErrorSink is the error table or the error file.
	toErrorSink

	everywhere = toTopic | toErrorSink
)

// A parcel is small beside a page, which never splits one.
const (
	outboxBatchLetters = pageLetters / 4
	outboxBatchBytes   = pageBytes / 4
)

// outboxBatch is letters of one stage, partition and transaction that are published together. Its row lasts until
// they are, which spares the database a second write of each letter.
type outboxBatch struct {
	number    int64
	stage     row.Stage
	partition kafka.Partition
	unsent    destinations
	// first and last bound its letters' ids, so that they are found with no index of their own.
	first, last    string
	letters, bytes int
}

// OutboxRef stands for a stored letter that has yet to be published.
type OutboxRef struct {
	id          string
	outboxBatch int64
	stage       row.Stage
	partition   kafka.Partition
	offset      int64
	size        int
	unsent      destinations
	// letter, if set, spares reading it back.
	letter *letter
}

// isPublished is a condition on spillway_letters. MySQL would make NOT IN a join, which loses the index's order.
const isPublished = "(SELECT COUNT(*) FROM spillway_parcels p WHERE p.job = spillway_letters.job AND p.parcel = spillway_letters.parcel) = 0"

// pack puts new letters in parcels, but for those whose stage has no destination.
// Among a stage's tickets, those of one parcel lie together.
func pack(letters []*letter, unsent [row.Stages]destinations) (outboxBatches []*outboxBatch, refs []OutboxRef) {
	var open [row.Stages]*outboxBatch
	for _, l := range letters {
		if unsent[l.stage] == 0 {
			continue
		}
		p := open[l.stage]
		size := l.publishedSize()
		if p == nil || p.partition != l.partition || p.letters == outboxBatchLetters || p.bytes+size > outboxBatchBytes {
			p = &outboxBatch{number: 1 + rand.Int64N(math.MaxInt64), stage: l.stage, partition: l.partition, unsent: unsent[l.stage], first: l.id}
			open[l.stage] = p
			outboxBatches = append(outboxBatches, p)
		}
		p.first = min(p.first, l.id)
		p.last = max(p.last, l.id)
		p.letters = p.letters + 1
		p.bytes = p.bytes + size
		l.outboxBatch = p.number
		refs = append(refs, OutboxRef{
			id: l.id, outboxBatch: p.number, stage: l.stage, partition: l.partition, offset: l.offset, size: size, unsent: p.unsent, letter: l.detached(),
		})
	}
	return outboxBatches, refs
}

func (s letterStore) addOutboxBatches(ctx context.Context, tx *db.Tx, outboxBatches []*outboxBatch) error {
	text := row.StringValue
	number := row.IntValue
	insert := db.NewInsert(tx, store.Outbox.Name, store.Outbox.ColumnNames(), "")
	for _, p := range outboxBatches {
		err := insert.Add(ctx, text(s.job), number(p.number), text(p.partition.Topic), number(int64(p.partition.Number)), number(int64(p.stage)),
			number(int64(p.unsent)), text(p.first), text(p.last), number(int64(p.letters)))
		if err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}

// unsent returns a ticket for each unpublished letter of the partitions, parcel by parcel and oldest first.
func (s letterStore) unsent(ctx context.Context, q db.Querier, partitions []kafka.Partition) (refs []OutboxRef, err error) {
	var outboxBatches []outboxBatch
	err = db.Select(ctx, q, func(rows *sql.Rows) error {
		var p outboxBatch
		err := rows.Scan(&p.number, &p.partition.Topic, &p.partition.Number, &p.stage, &p.unsent, &p.first, &p.last)
		if slices.Contains(partitions, p.partition) {
			outboxBatches = append(outboxBatches, p)
		}
		return err
	}, "SELECT parcel, topic, partition_id, stage, unsent, first_id, last_id FROM spillway_parcels WHERE job = ? ORDER BY first_id", s.job)
	if err != nil {
		return nil, err
	}
	const rangesInQuery = 100
	for some := range slices.Chunk(outboxBatches, rangesInQuery) {
		found, err := refsOf(ctx, q, some)
		if err != nil {
			return nil, err
		}
		refs = append(refs, found...)
	}
	return refs, nil
}

func refsOf(ctx context.Context, q db.Querier, outboxBatches []outboxBatch) (refs []OutboxRef, err error) {
	ranges := make([]string, len(outboxBatches))
	for i, p := range outboxBatches {
		ranges[i] = "error_id BETWEEN " + db.Literal(q.Dialect(), p.first) + " AND " + db.Literal(q.Dialect(), p.last)
	}
	byOutboxBatch := map[int64][]OutboxRef{}
	err = db.Select(ctx, q, func(rows *sql.Rows) error {
		var t OutboxRef
		err := rows.Scan(&t.id, &t.outboxBatch, &t.offset, &t.size)
		byOutboxBatch[t.outboxBatch] = append(byOutboxBatch[t.outboxBatch], t)
		return err
	}, "SELECT error_id, parcel, source_offset, original_size FROM spillway_letters WHERE "+strings.Join(ranges, " OR ")+" ORDER BY error_id")
	for _, p := range outboxBatches {
		for _, t := range byOutboxBatch[p.number] {
			t.stage = p.stage
			t.partition = p.partition
			t.unsent = p.unsent
			refs = append(refs, t)
		}
	}
	return refs, err
}

// markSent records that whole parcels have reached some destinations.
func (s letterStore) markSent(ctx context.Context, q db.Querier, refs []OutboxRef, reached destinations) error {
	var done, waiting []row.Value
	for i, t := range refs {
		switch {
		case i > 0 && t.outboxBatch == refs[i-1].outboxBatch:
		case t.unsent&^reached == 0:
			done = append(done, row.IntValue(t.outboxBatch))
		default:
			waiting = append(waiting, row.IntValue(t.outboxBatch))
		}
	}
	among := func(outboxBatches []row.Value) string {
		return " WHERE job = ? AND parcel IN " + string(db.AppendTuple(nil, q.Dialect(), outboxBatches))
	}
	var err error
	if done != nil {
		_, err = q.ExecContext(ctx, "DELETE FROM spillway_parcels"+among(done), s.job)
	}
	// A former owner may have reached the others. A row never says that nothing is left, as nobody would delete it.
	left := fmt.Sprintf("(unsent & %d)", everywhere&^reached)
	if waiting != nil && err == nil {
		_, err = q.ExecContext(ctx, "UPDATE spillway_parcels SET unsent = "+left+among(waiting)+" AND "+left+" <> 0", s.job)
	}
	if err != nil {
		return fmt.Errorf("update spillway_parcels: %w", err)
	}
	return nil
}

// markDropped records that letters will not be published. So many of the last one's parcel are spared, and the
// other parcels are whole.
func (s letterStore) markDropped(ctx context.Context, pool *db.Pool, refs []OutboxRef, spared int) error {
	if len(refs) == 0 {
		return nil
	}
	return pool.InTx(ctx, func(tx *db.Tx) error {
		if err := s.update(ctx, tx, refIDs(refs), "dropped = 1, parcel = 0"); err != nil {
			return err
		}
		whole := refs
		last := refs[len(refs)-1].outboxBatch
		if spared > 0 {
			whole = refs[:slices.IndexFunc(refs, func(t OutboxRef) bool { return t.outboxBatch == last })]
			if _, err := tx.ExecContext(ctx, "UPDATE spillway_parcels SET letters = ? WHERE job = ? AND parcel = ?", spared, s.job, last); err != nil {
				return fmt.Errorf("update spillway_parcels: %w", err)
			}
		}
		for page := range slices.Chunk(whole, pageLetters) {
			if err := s.markSent(ctx, tx, page, everywhere); err != nil {
				return err
			}
		}
		return nil
	})
}

// restOfOutboxBatch returns how many tickets after the first few are of the same parcel as the last of those.
func restOfOutboxBatch(refs []OutboxRef, few int) (rest int) {
	for few > 0 && few+rest < len(refs) && refs[few+rest].outboxBatch == refs[few-1].outboxBatch {
		rest++
	}
	return rest
}

func refIDs(refs []OutboxRef) []string {
	ids := make([]string, len(refs))
	for i, t := range refs {
		ids[i] = t.id
	}
	return ids
}
