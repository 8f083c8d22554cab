package chain

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

const maxItemBytes = 256 << 10

// StateOf returns how a link keeps state, if it does.
func StateOf(link Link) (spec transforms.StateSpec, keeps bool) {
	stateful, keeps := link.Transform.(transforms.Stateful)
	if keeps {
		spec = stateful.Keeps()
		spec.Name = cmp.Or(spec.Name, link.Name)
	}
	return spec, keeps
}

// KeepsState reports whether any link does.
func KeepsState(links []Link) bool {
	return slices.ContainsFunc(links, func(link Link) bool { _, keeps := StateOf(link); return keeps })
}

// Aggregators returns the transforms that aggregate, by the names of their states.
func Aggregators(links []Link) map[string]transforms.Aggregator {
	aggregators := map[string]transforms.Aggregator{}
	for _, link := range links {
		if aggregator, aggregates := link.Transform.(transforms.Aggregator); aggregates {
			spec, _ := StateOf(link)
			aggregators[spec.Name] = aggregator
		}
	}
	return aggregators
}

// checkState refuses a stateful link that could not work where it is.
func checkState(links []Link, index int) error {
	const maxName = 64
	spec, keeps := StateOf(links[index])
	hasSameName := func(other Link) bool {
		theirs, _ := StateOf(other)
		return theirs.Name == spec.Name
	}
	switch {
	case !keeps:
		return nil
	case len(spec.Name) > maxName:
		return fmt.Errorf("the name of its state may have at most %d bytes", maxName)
	case slices.ContainsFunc(links[:index], hasSameName):
		return fmt.Errorf("another transform keeps its state under %q too; give each its own name", spec.Name)
	case followsAggregator(links, index):
		return errors.New("a transform that keeps state cannot take a window's totals")
	}
	return nil
}

func followsAggregator(links []Link, index int) bool {
	return slices.ContainsFunc(inputsOf(links, index), func(stream int) bool {
		if stream == 0 {
			return false
		}
		_, aggregates := links[stream-1].Transform.(transforms.Aggregator)
		return aggregates || followsAggregator(links, stream-1)
	})
}

// keyState is one key's state in one link.
type keyState struct {
	memory *Memory
	spec   *transforms.StateSpec
	key    StateKey
	// aggregated lasts for the source row.
	aggregated bool
}

// enter points the state at a row's key.
func (s *keyState) enter(spec *transforms.StateSpec, message transforms.Message, value row.Value) *row.Rejection {
	key := value.Text()
	switch {
	case s.memory.Replaying && spec.NoReplay != "":
		return row.Reject(row.RuleError, "", "a letter cannot be replayed through "+spec.Name+": "+spec.NoReplay)
	case key == "":
		return row.Reject(row.MissingKey, spec.KeyField, spec.KeyField+" is missing, and state is kept by it")
	case len(message.Key) == 0 && !s.memory.AnyKey:
		return row.Reject(row.MissingKey, spec.KeyField,
			"the message has no key; state needs messages that are keyed by "+spec.KeyField)
	case len(message.Key) > 0 && !KeyHolds(message.Key, key):
		return row.Reject(row.RuleError, spec.KeyField,
			spec.KeyField+" is not the message's key, so its state may be in another partition")
	}
	s.spec = spec
	s.key = StateKey{Topic: message.Topic, Partition: message.Partition, Name: spec.Name, Key: key}
	return nil
}

// KeyHolds takes a key as text, as a JSON string, as a JSON object of one member, or as Java writes an int or a long.
func KeyHolds(key []byte, text string) bool {
	if string(key) == text {
		return true
	}
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		isLong := len(key) == 8 && int64(binary.BigEndian.Uint64(key)) == number
		isInt := len(key) == 4 && int64(int32(binary.BigEndian.Uint32(key))) == number
		if isLong || isInt {
			return true
		}
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(key, &members) != nil {
		value, err := row.ParseJSON(string(key))
		return err == nil && value.Text() == text
	}
	if payload := members["payload"]; payload != nil && members["schema"] != nil {
		return KeyHolds(payload, text)
	}
	for _, member := range members {
		return len(members) == 1 && KeyHolds(member, text)
	}
	return false
}

func (s *keyState) at(item string) StateKey {
	key := s.key
	key.Item = item
	return key
}

func (s *keyState) Get(item string) []byte { return s.memory.get(s.at(item)).Value }

func (s *keyState) Set(item string, value []byte) {
	cell := Cell{Value: value}
	if s.spec.Lifetime > 0 {
		cell.Expires = time.Now().Add(s.spec.Lifetime).UnixMilli()
	}
	s.store(s.at(item), cell)
}

func (s *keyState) store(key StateKey, cell Cell) {
	if len(cell.Value) > maxItemBytes {
		panic(
			overLimit{
				row.Reject(row.TooLarge, "", fmt.Sprintf("the row makes an item of state larger than %d KiB", maxItemBytes>>10)),
			},
		)
	}
	if !cell.Exists() {
		cell = Cell{}
	}
	s.memory.set(key, cell)
}

func (s *keyState) watermarkKey() StateKey {
	return StateKey{Topic: s.key.Topic, Partition: s.key.Partition, Name: s.key.Name}
}

func (s *keyState) Watermark() int64 {
	if cell := s.memory.get(s.watermarkKey()); cell.Exists() {
		return cell.Due
	}
	return math.MinInt64
}

func (s *keyState) Fold(item string, window []byte, end, watermark int64) {
	s.aggregated = true
	s.store(s.at(item), Cell{Value: window, IsWindow: true, Due: end})
	if watermark > s.Watermark() {
		s.store(s.watermarkKey(), Cell{Value: []byte("watermark"), Due: watermark})
	}
}
