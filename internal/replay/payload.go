package replay

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/usage"
)

// MaxPayload is the size of the largest replacement for a message.
const MaxPayload = 1 << 20

// messageFrom makes a message of a letter's replacement, as a person has saved it.
func (q *Queue) messageFrom(ctx context.Context, ids []string, payload []byte) ([]byte, error) {
	switch {
	case len(payload) > MaxPayload:
		return nil, usage.Errorf("a payload may have at most %d bytes", MaxPayload)
	case len(ids) != 1:
		return nil, usage.Errorf("a payload replaces one letter's, so name exactly one id")
	}
	old, err := q.Show(ctx, ids[0])
	if errors.Is(err, dlq.ErrNoLetter) {
		return nil, usage.Errorf("the job has no letter with the id %q", ids[0])
	} else if err != nil {
		return nil, err
	}
	config := q.job.Pipeline.Source.Feeds[q.job.Pipeline.Source.FeedOf(old.Topic)].Format
	if takesText(config, old) {
		payload, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), payload)
		if err != nil {
			return nil, usage.Errorf("the payload is not the text that its byte order mark says: %v", err)
		}
		// An editor ends the file with a line break, which would become part of the last field.
		if !strings.HasSuffix(old.Payload, "\n") {
			payload = bytes.TrimRight(payload, "\r\n")
		}
	}
	// Replaying nothing would settle the letter for good. A decoder's outage is left to the replay, which waits it out.
	sources, err := format.New(config).
		DecodeRecord(ctx, &kgo.Record{Topic: old.Topic, Value: append([]byte{}, payload...)}, nil)
	isRow := func(source format.Decoded) bool { return !source.Filtered }
	isBlank := takesText(config, old) && len(bytes.TrimSpace(payload)) == 0
	decodesToNothing := err == nil && !slices.ContainsFunc(sources, isRow)
	if len(payload) == 0 || isBlank || decodesToNothing {
		return nil, usage.Errorf("the payload holds no row; to give the row up, ignore its letter")
	}
	return payload, nil
}

// takesText reports whether a replacement is text, or else bytes that must stay as they are.
func takesText(config format.Config, old *dlq.Detail) bool {
	switch config.Name {
	case format.Avro, format.DebeziumAvro, format.Protobuf:
		return false
	case format.Raw, format.Native:
		return old.Encoding == dlq.TextEncoding
	default:
		return true
	}
}
