package main

import (
	"context"
	"crypto/md5"
	"encoding/binary"
	"fmt"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// topic is a workload that has been produced.
type topic struct {
	workload
	name string
	// all is every row as a file for a bulk load, duplicated those whose keys bad rows repeat, and halved every other one.
	all, duplicated, halved []byte
	// want is the table once the topic has been read, and bad the messages in the error table.
	want, bad contents
	// first and last hold the ids of each partition's first and last good rows.
	first, last map[int32]int
}

// contents sums up a table.
type contents struct{ rows, checksum int64 }

func (c *contents) add(text string) {
	digest := md5.Sum([]byte(text))
	c.rows++
	c.checksum += int64(binary.BigEndian.Uint32(digest[:]) >> 4)
}

func (s *stage) createTopic(ctx context.Context, partitions int32) (string, error) {
	name := fmt.Sprint(s.name, "_", len(s.created))
	s.created = append(s.created, name)
	_, err := kadm.NewClient(s.kafka).CreateTopic(ctx, partitions, -1, nil, name)
	return name, err
}

// topic produces a workload, unless that has been done.
func (s *stage) topic(ctx context.Context, w workload) (*topic, error) {
	if t := s.topics[w]; t != nil {
		return t, nil
	}
	t, err := s.emptyTopic(ctx, w)
	if err != nil {
		return nil, err
	}
	s.topics[w] = t
	return t, s.produce(ctx, t)
}

func (s *stage) emptyTopic(ctx context.Context, w workload) (t *topic, err error) {
	t = &topic{workload: w, first: map[int32]int{}, last: map[int32]int{}}
	for i := range w.rows {
		if c := w.change(i); c.isLast && !c.deletes {
			t.expect(c.order)
		}
	}
	t.name, err = s.createTopic(ctx, w.partitions)
	return t, err
}

func (s *stage) produce(ctx context.Context, t *topic) error {
	codec, err := goavro.NewCodec(avroSchema)
	if err != nil {
		return err
	}
	produced := kgo.AbortingFirstErrPromise(s.kafka)
	for i := range t.rows {
		c := t.change(i)
		record := &kgo.Record{Topic: t.name}
		record.Key, record.Value = t.message(c)
		if t.avro {
			record.Value, err = c.avro(codec)
			if err != nil {
				return err
			}
		}
		promise := produced.Promise()
		s.kafka.Produce(ctx, record, func(record *kgo.Record, err error) {
			t.place(c.id, record.Partition)
			promise(record, err)
		})
	}
	return produced.Err()
}

// place is called by one goroutine at a time, in each partition's order.
func (t *topic) place(id int, partition int32) {
	if t.isBad(id) {
		return
	}
	if _, begun := t.first[partition]; !begun {
		t.first[partition] = id
	}
	t.last[partition] = id
}

func (t *topic) expect(o order) {
	switch {
	case t.isDuplicate(o.id):
		t.bad.add(string(o.json()))
		t.want.add(o.stored().line())
		t.duplicated = append(t.duplicated, o.stored().line()+"\n"...)
	case t.isBad(o.id):
		t.bad.add(string(o.json()))
	default:
		t.want.add(o.line())
	}
	if t.workload != orders(t.rows) {
		return
	}
	t.all = append(t.all, o.line()+"\n"...)
	if o.id%2 == 0 {
		t.halved = append(t.halved, o.stored().line()+"\n"...)
	}
}
