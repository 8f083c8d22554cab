package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// stage is the servers, and databases, a folder and topics of the benchmark's own.
type stage struct {
	options
	name, folder  string
	broker, redis string
	databases     []*database
	kafka         *kgo.Client
	topics        map[workload]*topic
	// created are the topics to delete.
	created []string
	runs    int
}

// service returns a server's address from the environment, or from what `make bench` wrote.
func service(name string) string {
	key := "SPILLWAY_TEST_" + name
	if address := os.Getenv(key); address != "" {
		return address
	}
	listed, _ := os.ReadFile(".services/bench/env") // a server that is not listed fails when it is used
	for line := range strings.Lines(string(listed)) {
		if address, found := strings.CutPrefix(line, key+"="); found {
			return strings.TrimSpace(address)
		}
	}
	return ""
}

func newStage(ctx context.Context, o options) (s *stage, err error) {
	s = &stage{
		options: o,
		name:    "bench_" + strings.ToLower(rand.Text()[:8]),
		broker:  service("KAFKA"),
		redis:   service("REDIS"),
		topics:  map[workload]*topic{},
	}
	for _, on := range o.servers {
		d, err := openDatabase(ctx, on, s.name)
		if err != nil {
			return nil, err
		}
		s.databases = append(s.databases, d)
	}
	s.kafka, err = kgo.NewClient(kgo.SeedBrokers(s.broker))
	if err != nil {
		return nil, err
	}
	s.folder, err = os.MkdirTemp("", s.name)
	return s, err
}

// newRun returns a name for a job and its consumer group.
func (s *stage) newRun() string {
	s.runs++
	return fmt.Sprintf("%s_run%d", s.name, s.runs)
}

func (s *stage) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_, err := kadm.NewClient(s.kafka).DeleteTopics(ctx, s.created...)
	for _, d := range s.databases {
		err = errors.Join(err, d.drop(ctx), d.admin.Close())
	}
	if err = errors.Join(err, os.RemoveAll(s.folder)); err != nil {
		fmt.Fprintln(os.Stderr, "bench: cleaning up:", err)
	}
	s.kafka.Close()
}
