package kafka

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	// largestRead bounds one request. A broker still sends a larger batch whole.
	largestRead = 1 << 20
	// cheapGap is how many unwanted bytes cost less to read through than another request does.
	cheapGap = 32 << 10
	// firstGuess stands for the bytes that an offset takes, until a read has shown them.
	firstGuess       = 256
	partitionsAtOnce = 4
)

// Place is where a message is.
type Place struct {
	Topic     string
	Partition int32
	Offset    int64
}

// Fetcher reads messages by their place, with no consumer group. It is safe for concurrent use.
type Fetcher struct {
	options []kgo.Opt

	mu      sync.Mutex
	client  *kgo.Client
	closed  bool
	leaders map[Place]leader
}

// NewFetcher returns a fetcher that connects when it is first used.
func NewFetcher(options []kgo.Opt) *Fetcher {
	return &Fetcher{
		options: append(slices.Clone(options), kgo.RetryTimeout(time.Second), boundBatches),
		leaders: map[Place]leader{},
	}
}

// Close ends the fetcher's connections.
func (f *Fetcher) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.client != nil {
		f.client.Close()
	}
	f.client = nil
	f.closed = true
}

func (f *Fetcher) connect() (_ *kgo.Client, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, kgo.ErrClientClosed
	}
	if f.client == nil {
		f.client, err = kgo.NewClient(f.options...)
	}
	return f.client, err
}

// Fetch returns the messages at some places, each in memory of its own. One that the broker says is gone
// is left out; a broker that does not say is an error. A topic that was made again may hold another
// message at a place, so compare its timestamp.
func (f *Fetcher) Fetch(ctx context.Context, places []Place) (map[Place]*kgo.Record, error) {
	wanted := map[Place][]int64{}
	for _, place := range places {
		if place.Offset >= 0 {
			wanted[place.log()] = append(wanted[place.log()], place.Offset)
		}
	}
	found := make(map[Place]*kgo.Record, len(places))
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partitionsAtOnce)
	for log, offsets := range wanted {
		group.Go(func() error {
			slices.Sort(offsets)
			records, err := f.fetchFrom(ctx, log, offsets)
			mu.Lock()
			defer mu.Unlock()
			for _, record := range records {
				found[Place{log.Topic, log.Partition, record.Offset}] = record
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return found, nil
}

// log returns the place that stands for all of a partition.
func (p Place) log() Place { return Place{Topic: p.Topic, Partition: p.Partition} }

// fetchFrom reads one partition's sorted offsets.
func (f *Fetcher) fetchFrom(ctx context.Context, at Place, offsets []int64) (found []*kgo.Record, _ error) {
	bytesPerOffset := int64(firstGuess)
	for len(offsets) > 0 {
		at.Offset = offsets[0]
		// Uncommitted, so that another producer's open transaction hides nothing that was once read.
		stretch, err := f.read(ctx, at, readSize(offsets, bytesPerOffset), uncommitted)
		if err != nil || stretch.Next == at.Offset {
			return found, err
		}
		for _, record := range stretch.Records {
			if _, isWanted := slices.BinarySearch(offsets, record.Offset); isWanted {
				found = append(found, Detach(record))
			}
		}
		if stretch.bytesPerRecord > 0 {
			bytesPerOffset = stretch.bytesPerRecord
		}
		passed, _ := slices.BinarySearch(offsets, stretch.Next)
		offsets = offsets[passed:]
	}
	return found, nil
}

// readSize returns the bytes that cover the first offset and those that follow it closely.
func readSize(offsets []int64, bytesPerOffset int64) int32 {
	size := bytesPerOffset
	for i := 1; i < len(offsets) && size < largestRead; i++ {
		gap := offsets[i] - offsets[i-1]
		if gap > max(cheapGap/bytesPerOffset, 1) {
			break
		}
		size += gap * bytesPerOffset
	}
	return int32(min(size+size/4, largestRead))
}

// Detach copies a record out of the buffer that it shares with its neighbours. Nil and empty stay apart.
func Detach(r *kgo.Record) *kgo.Record {
	detached := *r
	detached.Key = bytes.Clone(r.Key)
	detached.Value = bytes.Clone(r.Value)
	detached.Headers = nil
	detached.Context = nil
	for _, h := range r.Headers {
		detached.Headers = append(detached.Headers, kgo.RecordHeader{Key: strings.Clone(h.Key), Value: bytes.Clone(h.Value)})
	}
	return &detached
}
