package reset

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// Plan is the moves that a request comes to.
type Plan struct {
	Moves []Move `json:"partitions"`
	// State is "kept" or "dropped", and empty for a job whose transforms keep none.
	State string `json:"state,omitempty"`
	// Done is set once they have been made.
	Done bool `json:"done"`

	positions []offsets.Position
	stateless []kafka.Partition
}

// Move is the change in one partition. From is null where the job has no position in this topic as it is now.
type Move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      *int64 `json:"from"`
	To        int64  `json:"to"`
}

// Print shows the plan as a table.
func (p *Plan) Print(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TOPIC\tPARTITION\tFROM\tTO\tEFFECT")
	for _, move := range p.Moves {
		from := "-"
		effect := "starts here"
		if move.From != nil {
			from = strconv.FormatInt(*move.From, 10)
			switch {
			case move.To < *move.From:
				effect = fmt.Sprintf("reads %d offsets again", *move.From-move.To)
			case move.To > *move.From:
				effect = fmt.Sprintf("skips %d offsets", move.To-*move.From)
			default:
				effect = "stays"
			}
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%d\t%s\n", move.Topic, move.Partition, from, move.To, effect)
	}
	_ = table.Flush()
	switch p.State {
	case "kept":
		fmt.Fprintln(w,
			"The transforms' state stays, so rows that are read again meet their own traces; --drop-state starts it afresh.")
	case "dropped":
		fmt.Fprintln(w, "The transforms' state goes, and with it the totals of open windows.")
	}
	if p.Done {
		fmt.Fprintln(w, "Done. The next run starts there.")
	}
}

// target gives the offset that a partition moves to, or false if it has no opinion.
type target func(kafka.Partition) (int64, bool)

func parseTarget(
	ctx context.Context, client *kgo.Client, j *config.Job, to string, snapshot *offsets.KafkaSnapshot,
	known []offsets.Position,
) (target, error) {
	switch strings.ToLower(to) {
	case "database":
		if len(known) == 0 {
			return nil, usage.Error("the database has no position of this job; " + offsets.StartAgain)
		}
		return func(p kafka.Partition) (int64, bool) { return storedOffset(p, snapshot.Logs[p], known), true }, nil
	case "earliest":
		return func(p kafka.Partition) (int64, bool) { return snapshot.Logs[p].Start, true }, nil
	case "latest":
		return func(p kafka.Partition) (int64, bool) { return snapshot.Logs[p].End, true }, nil
	case "group":
		return snapshot.GroupOffset, nil
	}
	if offset, err := strconv.ParseInt(to, 10, 64); err == nil {
		return func(kafka.Partition) (int64, bool) { return offset, true }, nil
	}
	instant, rejection := j.Coercer.To(row.StringValue(to), row.Type{Kind: row.Instant})
	if rejection != nil {
		return nil, usage.Error(
			"--to must be database, earliest, latest, group, an offset, or a time such as 2026-03-01T00:00:00Z",
		)
	}
	after, err := snapshot.Logs.After(ctx, client, instant.Time())
	return func(p kafka.Partition) (int64, bool) { return after[p], true }, err
}

// storedOffset is the database's position, or the nearest that the log has. With no position, that is the log's start.
func storedOffset(partition kafka.Partition, log offsets.Log, known []offsets.Position) int64 {
	for _, position := range known {
		if position.Partition == partition && offsets.SameTopic(position.TopicID, log.TopicID) {
			return min(max(position.Next.Offset, log.Start), log.End)
		}
	}
	return log.Start
}

func newPlan(request Request, to target, snapshot *offsets.KafkaSnapshot, known []offsets.Position) (*Plan, error) {
	stored := map[kafka.Partition]offsets.Position{}
	plan := &Plan{}
	for _, position := range known {
		stored[position.Partition] = position
		// A topic that was made again with fewer partitions may get the others back, empty.
		first, topicExists := snapshot.Logs[kafka.Partition{Topic: position.Topic}]
		if _, exists := snapshot.Logs[position.Partition]; topicExists && !exists && request.selects(position.Partition) {
			plan.positions = append(plan.positions, offsets.Position{Partition: position.Partition, TopicID: first.TopicID})
		}
	}
	selected := 0
	for _, partition := range snapshot.Logs.Partitions() {
		if !request.selects(partition) {
			continue
		}
		selected++
		log := snapshot.Logs[partition]
		offset, found := to(partition)
		if !found {
			continue
		}
		if offset < log.Start || offset > log.End {
			return nil, usage.Errorf("offset %d is outside %s, which holds %d to %d", offset, partition, log.Start, log.End)
		}
		move := Move{Topic: partition.Topic, Partition: partition.Number, To: offset}
		position := log.PositionAt(partition, offset)
		if old, found := stored[partition]; found && offsets.SameTopic(old.TopicID, log.TopicID) {
			// An offset of our own only lags behind letters or a crash. Nobody has chosen it.
			if strings.EqualFold(request.To, "group") && snapshot.IsOurs(partition) && offset < old.Next.Offset {
				move.To = old.Next.Offset
			}
			move.From = &old.Next.Offset
			if old.Next.Offset == move.To {
				position.Next = old.Next     // the rows of a message that is partly done must not be written again
				position.Epochs = old.Epochs // and the next run must still notice a truncation
			}
		}
		plan.Moves = append(plan.Moves, move)
		plan.positions = append(plan.positions, position)
	}
	switch {
	case selected == 0:
		return nil, usage.Errorf("the job reads no such topic or partition")
	case len(plan.Moves) == 0:
		return nil, usage.Errorf("the group has no offsets to adopt there")
	}
	return plan, nil
}
