package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/row"
)

// isPublished is a condition on spillway_letters. MySQL would make NOT IN a join, which loses the index's order.
func isPublished(d db.Dialect) string {
	return "(SELECT COUNT(*) FROM " + nameIn(d, outboxTable) +
		" p WHERE p.job = spillway_letters.job AND p.parcel = spillway_letters.parcel) = 0"
}

// AddOutboxBatches implements dlq.OutboxStore.
func (s Letters) AddOutboxBatches(ctx context.Context, tx *db.Tx, batches []*dlq.OutboxBatch) error {
	insert := newInserter(tx, outboxTable.Insert()).Later()
	for _, batch := range batches {
		err := insert.Add(ctx, textValue(s.Name), intValue(batch.Number),
			textValue(batch.Partition.Topic), intValue(batch.Partition.Number), intValue(batch.Stage), intValue(batch.Unsent),
			textValue(batch.FirstID), textValue(batch.LastID), intValue(batch.Letters))
		if err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}

// Unsent implements dlq.OutboxStore.
func (s Letters) Unsent(
	ctx context.Context, q db.Querier, partitions []kafka.Partition,
) (refs []dlq.OutboxRef, err error) {
	var batches []dlq.OutboxBatch
	err = db.Select(ctx, q, func(rows *sql.Rows) error {
		var batch dlq.OutboxBatch
		err := rows.Scan(&batch.Number, &batch.Partition.Topic, &batch.Partition.Number, &batch.Stage, &batch.Unsent,
			&batch.FirstID, &batch.LastID)
		if slices.Contains(partitions, batch.Partition) {
			batches = append(batches, batch)
		}
		return err
	}, "SELECT parcel, topic, partition_id, stage, unsent, first_id, last_id FROM "+nameOf(q, outboxTable)+
		" WHERE job = ? ORDER BY first_id", s.Name)
	if err != nil {
		return nil, err
	}
	const rangesInQuery = 100
	for some := range slices.Chunk(batches, rangesInQuery) {
		found, err := refsOf(ctx, q, some)
		if err != nil {
			return nil, err
		}
		refs = append(refs, found...)
	}
	return refs, nil
}

func refsOf(ctx context.Context, q db.Querier, batches []dlq.OutboxBatch) (refs []dlq.OutboxRef, err error) {
	ranges := make([]string, len(batches))
	for i, batch := range batches {
		first := db.Literal(q.Dialect(), batch.FirstID)
		last := db.Literal(q.Dialect(), batch.LastID)
		ranges[i] = "error_id BETWEEN " + first + " AND " + last
	}
	byBatch := map[int64][]dlq.OutboxRef{}
	err = db.Select(ctx, q, func(rows *sql.Rows) error {
		var ref dlq.OutboxRef
		err := rows.Scan(&ref.ID, &ref.Batch, &ref.Offset, &ref.Size)
		byBatch[ref.Batch] = append(byBatch[ref.Batch], ref)
		return err
	}, "SELECT error_id, parcel, source_offset, original_size FROM "+
		nameOf(q, lettersTable)+" WHERE "+strings.Join(ranges, " OR ")+" ORDER BY error_id")
	for _, batch := range batches {
		for _, ref := range byBatch[batch.Number] {
			ref.Stage = batch.Stage
			ref.Partition = batch.Partition
			ref.Unsent = batch.Unsent
			refs = append(refs, ref)
		}
	}
	return refs, err
}

// MarkSent implements dlq.OutboxStore.
func (s Letters) MarkSent(ctx context.Context, q db.Querier, refs []dlq.OutboxRef, reached dlq.Destinations) error {
	var done, waiting []row.Value
	for i, ref := range refs {
		switch {
		case i > 0 && ref.Batch == refs[i-1].Batch:
		case ref.Unsent&^reached == 0:
			done = append(done, row.IntValue(ref.Batch))
		default:
			waiting = append(waiting, row.IntValue(ref.Batch))
		}
	}
	among := func(batches []row.Value) string {
		return " WHERE job = ? AND parcel IN " + string(db.AppendTuple(nil, q.Dialect(), batches))
	}
	var err error
	if done != nil {
		_, err = q.ExecContext(ctx, "DELETE FROM "+nameOf(q, outboxTable)+among(done), s.Name)
	}
	// A former owner of the partition may have reached the other destinations. The update must not leave a row with
	// nothing unsent, because nobody would delete it.
	left := fmt.Sprintf("(unsent & %d)", dlq.Everywhere&^reached)
	if waiting != nil && err == nil {
		_, err = q.ExecContext(ctx,
			"UPDATE "+nameOf(q, outboxTable)+" SET unsent = "+left+among(waiting)+" AND "+left+" <> 0", s.Name)
	}
	if err != nil {
		return fmt.Errorf("update spillway_parcels: %w", err)
	}
	return nil
}

// MarkDropped implements dlq.OutboxStore.
func (s Letters) MarkDropped(ctx context.Context, pool *db.Pool, refs []dlq.OutboxRef, spared int) error {
	if len(refs) == 0 {
		return nil
	}
	return pool.InTx(ctx, func(tx *db.Tx) error {
		if err := s.update(ctx, tx, refIDs(refs), "dropped = 1, parcel = 0"); err != nil {
			return err
		}
		whole := refs
		last := refs[len(refs)-1].Batch
		if spared > 0 {
			whole = refs[:slices.IndexFunc(refs, func(ref dlq.OutboxRef) bool { return ref.Batch == last })]
			_, err := tx.ExecContext(ctx, "UPDATE "+nameOf(tx, outboxTable)+" SET letters = ? WHERE job = ? AND parcel = ?",
				spared, s.Name,
				last)
			if err != nil {
				return fmt.Errorf("update spillway_parcels: %w", err)
			}
		}
		for page := range slices.Chunk(whole, idsPerStatement) {
			if err := s.MarkSent(ctx, tx, page, dlq.Everywhere); err != nil {
				return err
			}
		}
		return nil
	})
}

func refIDs(refs []dlq.OutboxRef) []string {
	ids := make([]string, len(refs))
	for i, ref := range refs {
		ids[i] = ref.ID
	}
	return ids
}
