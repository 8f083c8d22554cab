package format

import (
	"encoding/json"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/format/event"
)

type digest uint64

func (d digest) Digest() uint64 { return uint64(d) }

func originOf(source string, sentAt int64) Origin {
	message := fmt.Sprintf(`{"op":"c","after":{"v":1},"source":{%s},"ts_ms":%d}`, source, sentAt)
	return New(Config{Name: DebeziumJSON}).Decode([]byte(message), nil)[0].Origin
}

func TestWhichEventsAreRedeliveries(t *testing.T) {
	const (
		mysql    = `"name":"a","server_id":1,"file":"log.000002","pos":50,"ts_ms":1000`
		postgres = `"name":"a","txId":7,"sequence":"[\"40\",\"50\"]","lsn":50,"ts_ms":1000`
	)
	for _, c := range []struct {
		name, first, changes string
		sentAt               int64
		want                 event.Delivery
	}{
		{"an earlier place", mysql, `"pos":40`, 9000, event.Redelivery},
		{"an earlier file", mysql, `"file":"log.000001","pos":90`, 9000, event.Redelivery},
		{"the same place after a pause", mysql, `"row":0`, 9000, event.PossibleRedelivery},
		{"the same place at once", mysql, `"row":1`, 2001, event.FirstDelivery},
		{"a later row after a pause", mysql, `"row":1`, 9000, event.FirstDelivery},
		{"the same row of a record", mysql + `,"row":3`, `"row":3`, 9000, event.Redelivery},
		{"an event with no place", mysql + `,"pos":-40`, `"pos":-55`, 9000, event.FirstDelivery},
		{"an event that was overtaken", mysql, `"pos":40`, 1999, event.FirstDelivery},
		{"a log that has started again", mysql, `"pos":40,"ts_ms":5000`, 9000, event.FirstDelivery},
		{"another server", mysql, `"pos":40,"server_id":2`, 9000, event.FirstDelivery},
		{"another connector", postgres, `"lsn":45,"name":"b"`, 9000, event.FirstDelivery},
		{"earlier in the transaction", postgres, `"lsn":45`, 9000, event.Redelivery},
		{"an earlier commit", postgres, `"txId":8,"sequence":"[\"30\",\"55\"]","lsn":55`, 9000, event.Redelivery},
		{"a long transaction that commits later", postgres, `"txId":6,"sequence":"[\"60\",\"10\"]","lsn":10`, 9000,
			event.FirstDelivery},
	} {
		var furthest Furthest
		furthest.Advance(originOf(c.first, 2000), digest(1))
		if got := furthest.Advance(originOf(c.first+","+c.changes, c.sentAt), digest(1)); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}

// However often a connector starts again, no new event is dropped, and no repeated one counts as new.
func TestRestartsLoseAndRepeatNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := rapid.SliceOfN(rapid.SliceOfN(rapid.Uint64Range(1, 2), 1, 3), 1, 6).Draw(t, "records")
		var furthest Furthest
		sent := map[[2]int]bool{}
		now := int64(10_000)
		for place, restarts := 0, 0; place < len(records); place++ {
			for i, content := range records[place] {
				now++
				origin := Origin{
					Position: event.Position{Log: "log", At: [3]int64{1, int64(place), int64(i)}, ChangedAt: 1, SentAt: now},
				}
				got := furthest.Advance(origin, digest(content))
				if isRepeat := sent[[2]int{place, i}]; isRepeat == (got == event.FirstDelivery) {
					t.Fatalf("row %d of record %d: got %d, and a repeat is %t", i, place, got, isRepeat)
				}
				sent[[2]int{place, i}] = true
				if rapid.Bool().Draw(t, "commits") {
					furthest.Seal()
					stored := sure(json.Marshal(furthest))
					furthest = Furthest{}
					if err := json.Unmarshal(stored, &furthest); err != nil {
						t.Fatal(err)
					}
				}
			}
			if restarts < 3 && rapid.Bool().Draw(t, "restarts") {
				restarts++
				now += 5000
				place = rapid.IntRange(0, place).Draw(t, "from") - 1
			}
		}
	})
}
