package inspect

import (
	"context"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/notify"
)

// TestChannels sends a test to each, and adds a finding for it.
func (r *Report) TestChannels(ctx context.Context, j *config.Job, channels []notify.Channel) {
	for _, channel := range channels {
		r.try(ctx, "notify "+channel.Name, func(ctx context.Context) (string, error) {
			return "a test was sent", channel.Test(ctx, j.Notifications())
		})
	}
}
