package budget

import (
	"context"
	"fmt"
	"time"

	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/offsets"
)

// KeysVersion is the format of the Redis keys that this program reads and writes.
const KeysVersion = 1

// versionLifetime is that of a job's idle counts.
const versionLifetime = 7 * 24 * time.Hour

// versionKey has the same name in every release, whatever becomes of the others.
func versionKey(j offsets.Job) string { return "spillway:v1:format:" + j.UID }

const raiseVersion = `local stored = tonumber(redis.call('HGET', KEYS[1], 'version')) or 0
if stored <= tonumber(ARGV[1]) then
  redis.call('HSET', KEYS[1], 'version', ARGV[1])
  redis.call('EXPIRE', KEYS[1], ARGV[2])
end
return stored`

// ClaimKeys records our format for a job, and fails if a newer program keeps its counts: each would spend a budget of
// its own. It passes over a Redis that does not answer, which the gate reports.
func ClaimKeys(ctx context.Context, settings *redisdb.Settings, j offsets.Job) error {
	client := settings.Connect(1, nil)
	defer func() { _ = client.Close() }()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if stored, err := client.Eval(ctx, raiseVersion, []string{versionKey(j)}, KeysVersion, int(versionLifetime.Seconds())).
		Int(); err == nil &&
		stored > KeysVersion {
		return retry.Permanent(
			fmt.Errorf("the job's keys in Redis have format %d, and this version of Spillway knows only up to %d; upgrade it",
				stored, KeysVersion),
		)
	}
	return nil
}
