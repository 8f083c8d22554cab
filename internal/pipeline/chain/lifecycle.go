package chain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/transforms"
)

// Lifecycle opens a job's transforms once for all that a process does with them. Its zero value is ready.
type Lifecycle struct {
	mu     sync.Mutex
	opened int
}

// Open goes on from the first link that has not opened. An error that is no outage is permanent.
func (l *Lifecycle) Open(ctx context.Context, links []Link) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; l.opened < len(links); l.opened++ {
		if opener, opens := links[l.opened].Transform.(transforms.Opener); opens {
			if err := call(ctx, links[l.opened].Name, opener.Open); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close closes the links that have opened, the last first.
func (l *Lifecycle) Close(links []Link) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; l.opened > 0; l.opened-- {
		link := links[l.opened-1]
		if closer, closes := link.Transform.(io.Closer); closes {
			err = errors.Join(err, call(context.Background(), link.Name, func(context.Context) error { return closer.Close() }))
		}
	}
	return err
}

// call runs a transform's method that is about no one row.
func call(ctx context.Context, name string, method func(context.Context) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = panicError(cause)
		}
		if err == nil {
			return
		}
		if err = fmt.Errorf("transform %s: %w", name, err); !isOutage(err) && ctx.Err() == nil {
			err = retry.Permanent(err)
		}
	}()
	return method(ctx)
}

func isOutage(err error) bool { return errors.As(err, new(*transforms.OutageError)) }
