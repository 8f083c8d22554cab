package kafkasink

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// clients produces through one client after another. A client cannot safely be made to forget a topic: it would
// number its batches from zero again, and the broker would acknowledge them as repeats, and drop them.
type clients struct {
	options []kgo.Opt

	mu      sync.Mutex
	current *sharedClient
}

type sharedClient struct {
	*kgo.Client
	users sync.WaitGroup
}

func (c *clients) produce(ctx context.Context, records []*kgo.Record) (kgo.ProduceResults, error) {
	client, err := c.borrow()
	if err != nil {
		return nil, err
	}
	defer client.users.Done()
	return client.ProduceSync(ctx, records...), nil
}

func (c *clients) borrow() (*sharedClient, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil {
		client, err := kgo.NewClient(c.options...)
		if err != nil {
			return nil, err
		}
		c.current = &sharedClient{Client: client}
	}
	c.current.users.Add(1)
	return c.current, nil
}

// renew gives later records a new client, and closes the old one once its records have their answers.
func (c *clients) renew() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.current; old != nil {
		c.current = nil
		go func() {
			old.users.Wait()
			old.Close()
		}()
	}
}
