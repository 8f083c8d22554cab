package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/row"
)

type redisService struct {
	Settings
	server *redisdb.Settings
	key    template
	// hashFields is nil where keys hold strings.
	hashFields []string
	client     redis.UniversalClient
}

// NewRedis reads a redis block.
func NewRedis(block *hocon.Node, settings Settings) (Service, error) {
	var options struct {
		Key  string `key:"key" required:"true" help:"such as \"region:{vehicle_id}\""`
		Type string `key:"data_type" enum:"STRING,HASH" default:"STRING"`
	}
	server, err := redisdb.ReadBlock(block, &options)
	if err != nil {
		return nil, err
	}
	server.ReadTimeout = cmp.Or(server.ReadTimeout, settings.Timeout)
	s := &redisService{Settings: settings, server: server}
	s.key, err = parseTemplate(options.Key)
	if err != nil {
		return nil, block.Locate("key").Errorf("%v", err)
	}
	if options.Type == "HASH" {
		for _, wanted := range settings.Wanted {
			s.hashFields = append(s.hashFields, wanted.source())
		}
	}
	return s, nil
}

func (s *redisService) KeyFields() []string { return s.key.fields }

// Open reads a key, which tries the user's rights too.
func (s *redisService) Open(ctx context.Context) error {
	s.client = s.server.Connect(s.Concurrency, nil)
	err := s.Ask(ctx, []*Question{{Key: make([]row.Value, len(s.key.fields))}})
	if err == nil {
		return nil
	}
	_ = s.Close()
	if s.server.Refused(err) {
		return retry.Permanent(err)
	}
	return err
}

func (s *redisService) Close() error { return s.client.Close() }

// Ask sends one pipeline, which unlike MGET works in a Cluster, and tells a key of another type from a miss.
func (s *redisService) Ask(ctx context.Context, questions []*Question) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	pipeline := s.client.Pipeline()
	commands := make([]redis.Cmder, len(questions))
	for i, q := range questions {
		key := s.key.fill(q.Key, func(_ int, text string) string { return text })
		if s.hashFields == nil {
			commands[i] = pipeline.Get(ctx, key)
		} else {
			commands[i] = pipeline.HMGet(ctx, key, s.hashFields...)
		}
	}
	if _, err := pipeline.Exec(ctx); isFailure(err) {
		return s.explain(err)
	}
	for i, command := range commands {
		q := questions[i]
		err := command.Err()
		switch {
		case isFailure(err):
			return s.explain(err)
		case errors.Is(err, redis.Nil):
			q.miss()
		case err != nil:
			q.reject(row.RuleError, "the key in Redis is not of the lookup's data_type")
		default:
			s.answer(q, command)
		}
	}
	return nil
}

// isFailure compares with Nil itself, since Sentinels that know no master wrap it.
func isFailure(err error) bool {
	return err != nil && err != redis.Nil && !redis.HasErrorPrefix(err, "WRONGTYPE") //nolint:errorlint // See above.
}

// explain hides the text of a refusal, in which a server may name the key.
func (s *redisService) explain(err error) error {
	if redis.IsPermissionError(err) {
		err = reworded{err, fmt.Sprintf("the user may not read keys like %q", s.key.texts[0]+"*")}
	}
	return s.server.Explain(err)
}

type reworded struct {
	cause error
	text  string
}

func (e reworded) Error() string { return e.text }

func (e reworded) Unwrap() error { return e.cause }

func (s *redisService) answer(q *Question, command redis.Cmder) {
	switch command := command.(type) {
	case *redis.StringCmd:
		s.answerString(q, command.Val())
	case *redis.SliceCmd:
		values := make([]row.Value, len(s.Wanted))
		size := 0
		found := false
		for i, reply := range command.Val() {
			values[i] = row.NullValue()
			if text, isThere := reply.(string); isThere {
				values[i] = textOrBytes(text)
				size += len(text)
				found = true
			}
		}
		switch {
		case size > maxAnswer:
			q.rejectAsTooLarge()
		case found:
			q.find(values)
		default:
			q.miss()
		}
	}
}

func (s *redisService) answerString(q *Question, text string) {
	if len(text) > maxAnswer {
		q.rejectAsTooLarge()
		return
	}
	values := make([]row.Value, len(s.Wanted))
	for i, wanted := range s.Wanted {
		if wanted.From == "" {
			values[i] = textOrBytes(text)
			continue
		}
		document, err := row.ParseJSON(text)
		if err != nil {
			q.reject(row.RuleError, "the string in Redis is not JSON")
			return
		}
		values[i] = member(document, wanted.From)
	}
	q.find(values)
}
