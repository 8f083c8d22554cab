package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/spillway/spillway/internal/app/jobfiles"
	"github.com/spillway/spillway/internal/pipeline/fake"
)

// fakeCommands are those that need nothing of an earlier or a later run.
var fakeCommands = []string{"run", "check", "try", "ddl"}

// runFake gives a FakeSource job a broker and bookkeeping that last as long as its run.
func (a *program) runFake(ctx context.Context, f jobfiles.File, options runOptions) error {
	j := f.Job
	j.Files = nil // a new version of it would have no broker
	folder, err := os.MkdirTemp("", "spillway-fake-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	broker, err := fake.NewBroker(j.Source.Topics)
	if err != nil {
		return err
	}
	defer broker.Close()
	j.Bookkeeping.Name = filepath.Join(folder, "bookkeeping.db")
	j.Source.Brokers = broker.Addresses
	j.Source.ClientOptions = append(j.Source.ClientOptions, broker.Dialer)

	running, stop := context.WithCancel(ctx)
	defer stop()
	var filling sync.WaitGroup
	failures := make([]error, len(j.Source.Fakes))
	for i, table := range j.Source.Fakes {
		filling.Go(func() {
			if err := broker.Fill(running, table, j.Streaming); err != nil && running.Err() == nil {
				failures[i] = err
				stop()
			}
		})
	}
	if !j.Streaming {
		filling.Wait() // a BATCH run ends where the topics do at its start
	}
	err = a.runOne(running, f, options)
	stop()
	filling.Wait()
	return cmp.Or(cmp.Or(failures...), err)
}
