package config

import (
	"hash/fnv"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/internal/secret"
)

const maxNameLength = 128

type envOptions struct {
	// The job's name, of at most 128 characters. Its positions and dead letters are stored under this name. A job that
	// reads FakeSource needs none.
	Name string `key:"job.name" required:"true" help:"positions and dead letters are kept under it"`
	// A `BATCH` job stops at the offsets that were the end when it started. A `STREAMING` job runs until you stop it.
	Mode string `key:"job.mode" enum:"BATCH,STREAMING" default:"BATCH"`
	// The value of the column `job_id` in dead letters. Default: computed from the name.
	ID *int64 `key:"job.id" min:"0"`
	// How many transactions one member runs at a time, from 1 to 1024. Each needs one database connection.
	Parallelism int `key:"parallelism,execution.parallelism" default:"2" min:"1" max:"1024"`
	// The limit on source rows a second, for each unit of `parallelism`. See [Slow a job
	// down](operations.md#slow-a-job-down).
	RowsPerSecond int `key:"read_limit.rows_per_second" min:"1"`
	// The limit on bytes of keys and values a second, for each unit of `parallelism`.
	BytesPerSecond int `key:"read_limit.bytes_per_second" min:"1"`
	// The time zone for [values and columns that have none](values.md#dates-and-times), such as `Asia/Shanghai` or
	// `"+08:00"`.
	Zone zone `key:"job.time_zone" default:"UTC"`
	// How long the job retries a failing server before it stops with exit code 1. It can be `forever`.
	OutageTimeout span `key:"outage_timeout" default:"5m"`
	// Where to serve the [console](console.md#access), `/metrics`, `/healthz` and `/readyz`.
	HTTP *hocon.Node `key:"http"`
	// Where to send [notifications](notifications.md).
	Notify *hocon.Node `key:"notify"`
	// The Redis through which members share their error limits. It starts with `redis://`, `rediss://` or `unix://`.
	// Without it, the job counts errors in its own process.
	RedisURL secret.Text `key:"budget.redis_url"`
	// More settings for that Redis: [logins, certificates, Sentinel and Cluster](security.md#redis).
	Redis *hocon.Node `key:"budget.redis"`
	// The [limit on pending dead letters](budgets.md#the-cap-on-letters). 0 means no limit.
	MaxPending int64 `key:"budget.max_pending_letters" min:"0"`
	// With `base64`, Spillway decodes the values of `username`, `password`, `auth`, `token`, `access_key` and
	// `secret_key` in plugins and error sinks. Default: `default`.
	Shade string `key:"shade.identifier" enum:"default,base64"`
	// More keys whose values are decoded in that way, such as `user`.
	ShadeOptions []string `key:"shade.options"`
	// Where to keep Spillway's own tables. `{ schema = "spillway" }` puts them in [their own
	// schema](deploy.md#keep-spillways-tables-apart) on the sink's server, and delivery stays exactly once. A `url`, with
	// the other [connection keys](#connection), puts them in another database, and delivery becomes [at least
	// once](guarantees.md#at-least-once). Default: the sink's database.
	Bookkeeping *hocon.Node `key:"bookkeeping"`
	// How long to keep a dead letter that is no longer pending, such as `30d`.
	Retention span `key:"error_queue.retention" default:"forever"`
	// How often the running job [verifies](verify.md#verify-all-the-time) the rows that it has written, such as `10m`.
	// Default: never.
	VerifyEvery *time.Duration `key:"verify.every" min:"1s"`
	handlerBlocks

	// No effect: these tune the engines that SeaTunnel runs on.
	Checkpoints *hocon.Node `key:"checkpoint,min-pause,job.retry,savemode.execute.location"`
	// No effect.
	Engines *hocon.Node `key:"jars,tag_filter,custom_parameters,spark,flink,execution"`
}

// readEnv reads all of env but the error handlers, which depend on the source and the sink.
func (l *loader) readEnv(block *hocon.Node) handlerBlocks {
	var options envOptions
	sound := l.Decode(block, &options, l.onUnknownEnvKeys)

	l.job.Name = options.Name
	l.job.ID = derivedID(options.Name)
	if options.ID != nil {
		l.job.ID = *options.ID
	}
	l.job.Streaming = options.Mode == "STREAMING"
	l.job.Parallelism = options.Parallelism
	l.job.ReadLimit = kafka.ReadLimit{Rows: options.RowsPerSecond, Bytes: options.BytesPerSecond}
	l.job.Coercer.Zone = options.Zone.location
	l.job.OutageTimeout = time.Duration(options.OutageTimeout)
	if options.Retention != forever {
		l.job.LetterRetention = time.Duration(options.Retention)
	}
	if options.VerifyEvery != nil {
		l.job.VerifyEvery = *options.VerifyEvery
	}
	if options.Shade == "base64" {
		l.shaded = slices.Concat(alwaysShaded, options.ShadeOptions)
	}
	if sound {
		l.checkName(hocon.At(block, "job.name"), options.Name)
	}
	l.job.Redis = redisdb.Read(l.Report, hocon.At(block, "budget.redis_url"), options.RedisURL, options.Redis)
	l.job.MaxPendingLetters = options.MaxPending
	if options.MaxPending > 0 {
		l.pausedBy = append(l.pausedBy, hocon.At(block, "budget.max_pending_letters"))
	}
	l.readHTTP(options.HTTP)
	l.readNotify(options.Notify)
	return options.handlerBlocks
}

// onUnknownEnvKeys warns of an unknown key, but fails for one that looks like a misspelt error handler or limit. The
// job would otherwise run without it.
func (l *loader) onUnknownEnvKeys(unknown ...*hocon.Error) {
	for _, key := range unknown {
		name := strings.TrimPrefix(key.Key, "env.")
		if resemblesHandler(name) || strings.HasPrefix(name, "budget.max") || strings.HasPrefix(name, "read_limit") {
			l.Fail(key)
		} else {
			l.Warn(key)
		}
	}
}

func (l *loader) checkName(node *hocon.Node, name string) {
	switch {
	case strings.TrimSpace(name) == "":
		l.Fail(node.Errorf("must not be empty").Suggest("positions and dead letters are kept under it"))
	case utf8.RuneCountInString(name) > maxNameLength:
		l.Fail(node.Errorf("must have at most %d characters", maxNameLength))
	case strings.ContainsFunc(name, unicode.IsControl), name != strings.TrimSpace(name):
		l.Fail(node.Errorf("must not have control characters, or spaces at its ends"))
	default:
		l.IsFilledIn(node, name)
	}
}

// derivedID has 53 bits, so that a reader of JSON who takes numbers for floats keeps all of it.
func derivedID(name string) int64 {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return int64(hash.Sum64() >> 11)
}
