package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

func (c *checker) checkPositions(ctx context.Context, pool *db.Pool) (string, error) {
	snapshot, err := offsets.NewGroup(c.client, c.job.Source.Config, c.owner).Snapshot(ctx, c.topics)
	if err != nil {
		return "", err
	}
	var positions []offsets.Position
	if c.owner.Generation > 0 {
		positions, err = (store.Positions{Job: c.job.Name}).List(ctx, pool)
		if err != nil {
			return "", err
		}
	}
	missing, err := snapshot.Missing(ctx, positions, c.job.Source.StartOf, true)
	if err != nil || len(positions) == 0 {
		return "none stored yet; " + describeFirstRun(missing), err
	}
	rewound, truncations, err := snapshot.Rewind(ctx, positions)
	if err != nil {
		return "", err
	}
	detail := "the database and Kafka agree"
	for _, truncation := range truncations {
		c.Warnings = append(c.Warnings, truncation.String())
		detail = "`run` will move back to where Kafka's log was cut"
	}
	err = snapshot.Verify(ctx, rewound)
	if lost, ok := errors.AsType[*offsets.LostCommitsError](err); ok && c.job.SeparateStore {
		return "", lost.Refusal()
	} else if ok {
		c.Warnings = append(c.Warnings, lost.Error())
		return "`run` will go on from the database's positions, and write what was lost again", nil
	}
	return detail, err
}

// describeFirstRun lets a person who takes over from a connector see that the job has found its offsets.
func describeFirstRun(starts []offsets.Position) string {
	const shown = 6
	text := "`run` will begin " + offsets.DescribeStarts(starts[:min(len(starts), shown)])
	switch {
	case !slices.ContainsFunc(starts, func(p offsets.Position) bool { return p.Next.Offset > 0 }):
		return "`run` will begin at offset 0"
	case len(starts) > shown:
		return fmt.Sprintf("%s, and %d more partitions", text, len(starts)-shown)
	default:
		return text
	}
}
