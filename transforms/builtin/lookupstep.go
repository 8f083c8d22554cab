package builtin

import (
	"context"
	"encoding/binary"
	"unsafe"

	"github.com/spillway/spillway/internal/lookup"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// maxLookupKey is the most bytes in one part of a key.
const maxLookupKey = 4096

// lookupStep is a Lookup for one worker and one shape of row.
type lookupStep struct {
	*lookupTransform
	sources, destinations []int
	key                   []byte
	// wanted are the keys for the next Fetch. fetched holds the batch's answers, which the cache may have let go.
	wanted  map[string]*lookup.Question
	fetched map[string]lookupResult
}

func (l *lookupTransform) Bind(in *row.Schema) (transforms.Step, error) {
	s := &lookupStep{lookupTransform: l}
	for _, key := range l.keys {
		source, err := key.find(in)
		if err != nil {
			return transforms.Step{}, err
		}
		s.sources = append(s.sources, source.position)
	}
	output, destinations := extend(in, l.outputs)
	s.destinations = destinations
	return transforms.Step{Output: output, Apply: s.apply, Retract: s.apply, Fetch: s.fetch, EndBatch: func() {
		s.wanted = nil
		s.fetched = nil
	}}, nil
}

func (s *lookupStep) apply(_ context.Context, in row.Row, out transforms.Emitter) error {
	if in.Change != row.Insert && s.leavesKeyOut(in) {
		addCopy(in, out)
		return nil
	}
	answer, err := s.answerFor(in)
	switch {
	case err != nil:
		return err
	case in.Change.Retracts(): // a delete must reach its row, whatever has become of the key
	case answer.rejection != nil:
		return answer.rejection
	case !answer.found && s.options.OnMiss == missFilter:
		return nil
	}
	values := addCopy(in, out)
	values[s.destinations[0]] = answer.first
	for i, destination := range s.destinations[1:] {
		values[destination] = answer.rest[i]
	}
	return nil
}

func (s *lookupStep) leavesKeyOut(in row.Row) bool {
	for _, source := range s.sources {
		if in.At(source).Kind() == row.Absent {
			return true
		}
	}
	return false
}

func (s *lookupStep) answerFor(in row.Row) (lookupResult, error) {
	s.key = s.key[:0]
	for i, source := range s.sources {
		part := in.At(source)
		start := len(s.key)
		if part.IsMissing() {
			return s.missed, nil
		}
		s.key = part.AppendText(s.key)
		if len(s.key)-start > maxLookupKey {
			s.key = nil
			return s.notFound(
				row.Reject(row.TooLarge, s.keys[i].name, s.keys[i].name+" is longer than a key may be, 4096 bytes"),
			), nil
		}
		s.key = append(binary.BigEndian.AppendUint16(s.key, uint16(len(s.key)-start)), byte(part.Kind()))
	}
	key := unsafe.String(unsafe.SliceData(s.key), len(s.key)) // only for reading by, so that a hit allocates nothing
	if answer, fetched := s.fetched[key]; fetched {
		return answer, nil
	}
	if s.cache != nil {
		if answer, cached := s.cache.GetIfPresent(key); cached {
			return answer, nil
		}
	}
	if s.wanted[key] == nil {
		s.want(in)
	}
	return lookupResult{}, transforms.ErrFetch
}

func (s *lookupStep) want(in row.Row) {
	question := &lookup.Question{Key: make([]row.Value, len(s.sources))}
	for i, source := range s.sources {
		question.Key[i] = in.At(source)
	}
	if s.wanted == nil {
		s.wanted = map[string]*lookup.Question{}
	}
	s.wanted[string(s.key)] = question
}

// fetch keeps the answers that came before a failure, so that a slow service is asked less each time.
func (s *lookupStep) fetch(ctx context.Context) error {
	wanted := s.wanted
	s.wanted = nil
	if s.fetched == nil {
		s.fetched = make(map[string]lookupResult, len(wanted))
	}
	questions := make([]*lookup.Question, 0, len(wanted))
	for key, question := range wanted {
		if s.cache != nil { // rows of another shape may have just fetched it
			if answer, cached := s.cache.GetIfPresent(key); cached {
				s.fetched[key] = answer
				continue
			}
		}
		questions = append(questions, question)
	}
	if len(questions) == 0 {
		return nil
	}
	err := s.service.Ask(ctx, questions)
	for key, question := range wanted {
		if question.Answered {
			s.fetched[key] = s.learn(key, question)
		}
	}
	if err != nil {
		return &transforms.OutageError{Err: err}
	}
	return nil
}
