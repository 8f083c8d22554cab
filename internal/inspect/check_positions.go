package inspect

import (
	"context"

	"github.com/spillway/spillway/internal/offsets"
	"github.com/spillway/spillway/internal/sqldb"
)

func (c *checker) checkPositions(ctx context.Context, db *sqldb.DB) (string, error) {
	survey, err := offsets.NewGroup(c.client, c.job.Source, c.owner).Survey(ctx, c.topics)
	if err != nil {
		return "", err
	}
	var positions []offsets.Position
	if c.owner.Generation > 0 {
		positions, err = (offsets.Store{Job: c.job.Name}).List(ctx, db)
		if err != nil {
			return "", err
		}
	}
	if _, err := survey.Missing(ctx, positions, &c.job.Source, true); err != nil || len(positions) == 0 {
		return "none stored yet", err
	}
	rewound, truncations, err := survey.Rewind(ctx, positions)
	if err != nil {
		return "", err
	}
	detail := "the database and Kafka agree"
	for _, truncation := range truncations {
		c.Warnings = append(c.Warnings, truncation.String())
		detail = "`run` will move back to where Kafka's log was cut"
	}
	return detail, survey.Verify(ctx, rewound)
}
