//go:build integration

package queue

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

var modelSeed = flag.Uint64("model.seed", 1, "gives the model test other messages and actions")

// producer is one way of sending changes.
type producer struct {
	name string
	// A bad value fails before its row's key is known: in the source if declared, and in a transform if checked.
	declared, checked bool
	events            bool
	// partial updates leave columns out. Versions rise, unless they are shuffled.
	partial, versions, shuffled bool
	key                         func(id int, random *rand.Rand) string
}

func noKey(int, *rand.Rand) string                { return "" }
func customerKey(_ int, random *rand.Rand) string { return strconv.Itoa(random.IntN(4)) }
func eventKey(_ int, random *rand.Rand) string    { return fmt.Sprint("event-", random.Uint64()) }
func bareKey(id int, _ *rand.Rand) string         { return strconv.Itoa(id) }
func objectKey(id int, _ *rand.Rand) string       { return fmt.Sprintf(`{"id":%d}`, id) }

var producers = []producer{
	{name: "partial", partial: true, key: customerKey},
	{name: "partial-checked", partial: true, checked: true, key: eventKey},
	{name: "keyed-checked", partial: true, checked: true, key: objectKey},
	{name: "events", events: true, partial: true, key: noKey},
	{name: "events-declared", events: true, declared: true, key: bareKey},
	{name: "rising-versions", partial: true, versions: true, key: objectKey},
	{name: "rising-versions-checked", partial: true, versions: true, checked: true, key: objectKey},
	{name: "versioned-events", events: true, versions: true, declared: true, key: objectKey},
	{name: "shuffled-versions", versions: true, shuffled: true, declared: true, key: customerKey},
}

// Whatever is rejected, repaired, read again and replayed, and in whatever order, the table must end as it
// would have if no row had been rejected.
func TestReplaysEndInTheTableThatNoRejectionGives(t *testing.T) {
	t.Parallel()
	servers := append(testenv.SQLServers(t), e2e.SQLite)
	for i, p := range producers {
		server := servers[(i+int(*modelSeed))%len(servers)]
		t.Run(p.name+"/"+server.Name, func(t *testing.T) {
			t.Parallel()
			m := newModel(t, p, server, rand.New(rand.NewPCG(*modelSeed, uint64(i))))
			for round := range 3 {
				m.produce(150)
				m.s.Run("run").Expect(0)
				m.cureSome()
				m.replaySome()
				if round == 1 {
					m.s.Run("reset", "--to", strconv.Itoa(m.random.IntN(m.sent)), "--yes").Expect(0)
					m.replaySome()
				}
			}
			m.cureAll()
			outcome := m.s.Act(0, "replay", "--patch", modelRepair)
			if outcome.Replayed < 3 {
				t.Errorf("too few letters were left to test anything: %+v", outcome)
			}
			got := m.s.Rows("SELECT id, a, b, c, v FROM t ORDER BY id")
			m.compare(got)
		})
	}
}

const (
	modelKeys   = 60
	modelRepair = "replace(c, ' kg') as c"
)

// image has a row's values by column.
type image map[string]int

// model sends random changes, and keeps the table that they give.
type model struct {
	producer
	t      *testing.T
	s      *e2e.Sandbox
	random *rand.Rand
	table  map[int]image
	// stories has the messages of each key, to explain a failure.
	stories map[int][]string
	sent    int
	// orphans are the values of a that have no parent yet.
	orphans []int
}

func newModel(t *testing.T, p producer, server testenv.Server, random *rand.Rand) *model {
	j := e2e.Job{Source: "schema = auto", Sink: upsert + ", batch_size = 40, delete_on_tombstone = true"}
	if p.declared {
		j.Source = "schema { fields { id = int, a = int, b = int, c = int, v = int } }"
	}
	if p.checked {
		j.Transform = `Sql { query = "select * from t where c is null or cast(c as int) > 0" }`
	}
	if p.events {
		j.Source += ", format = debezium_json, debezium_decimal_mode = string"
		j.Sink = upsert + ", batch_size = 40"
	}
	if p.versions {
		j.Sink += ", version_field = v"
	}
	s := newJob(t, e2e.Options{SQL: server}, j,
		"CREATE TABLE parents (id int PRIMARY KEY)",
		"INSERT INTO parents VALUES (1001), (1002)",
		"CREATE TABLE t (id int PRIMARY KEY, a int, b int DEFAULT 7, c int, v int, FOREIGN KEY (a) REFERENCES parents (id))",
		"CREATE TABLE kids (parent int, FOREIGN KEY (parent) REFERENCES t (id))")
	return &model{producer: p, t: t, s: s, random: random, table: map[int]image{}, stories: map[int][]string{}}
}

func (m *model) chance(percent int) bool { return m.random.IntN(100) < percent }

func (m *model) produce(count int) {
	records := make([]*kgo.Record, count)
	for i := range records {
		id := m.random.IntN(modelKeys)
		switch {
		case m.chance(15):
			records[i] = m.remove(id)
		case m.chance(10) && m.events && !m.versions:
			records[i] = m.move(id, m.random.IntN(modelKeys))
		default:
			records[i] = m.upsert(id)
		}
		m.stories[id] = append(m.stories[id], fmt.Sprintf("%d: key %s, %s", m.sent, records[i].Key, records[i].Value))
		m.sent++
	}
	m.s.ProduceRecords(records...)
}

func (m *model) record(id int, value string) *kgo.Record {
	record := &kgo.Record{Value: []byte(value)}
	if key := m.key(id, m.random); key != "" {
		record.Key = []byte(key)
	}
	return record
}

func (m *model) remove(id int) *kgo.Record {
	if m.shuffled {
		return m.upsert(id) // what a delete leaves of an older row depends on which rows had landed by then
	}
	delete(m.table, id)
	if m.events && m.versions {
		return m.record(id, change("d", fmt.Sprintf(`{"id":%d,"v":%d}`, id, 4000+m.sent), "null"))
	}
	if m.events {
		return m.record(id, change("d", objectKey(id, nil), "null"))
	}
	return &kgo.Record{Key: []byte(objectKey(id, nil))}
}

func (m *model) move(from, to int) *kgo.Record {
	values := m.values(false)
	delete(m.table, from)
	m.store(to, values)
	event := change("u", objectKey(from, nil), m.spell(to, values))
	m.stories[to] = append(m.stories[to], fmt.Sprint(m.sent, ": ", event))
	return m.record(to, event)
}

func (m *model) upsert(id int) *kgo.Record {
	values := m.values(m.partial)
	m.store(id, values)
	if m.events {
		return m.record(id, change("u", "null", m.spell(id, values)))
	}
	return m.record(id, m.spell(id, values))
}

func (m *model) values(partial bool) image {
	values := image{"a": 1001 + m.random.IntN(2), "b": 2000 + m.sent, "c": 3000 + m.sent, "v": 4000 + m.sent}
	if m.chance(25) {
		values["a"] = 5000 + m.sent
		m.orphans = append(m.orphans, values["a"])
	}
	if m.shuffled {
		values["v"] = 4000 + m.random.IntN(6)
	}
	for _, column := range []string{"a", "b", "c", "v"} {
		if partial && m.chance(50) && (column != "v" || !m.versions) {
			delete(values, column)
		}
	}
	return values
}

func (m *model) store(id int, values image) {
	stored := m.table[id]
	if stored == nil {
		stored = image{"b": 7}
	}
	if m.versions && values["v"] < stored["v"] {
		return
	}
	maps.Copy(stored, values)
	m.table[id] = stored
}

// spell writes some values of c so that only modelRepair makes numbers of them.
func (m *model) spell(id int, values image) string {
	fields := map[string]json.RawMessage{"id": []byte(strconv.Itoa(id))}
	for column, value := range values {
		fields[column] = []byte(strconv.Itoa(value))
	}
	if c, present := values["c"]; present && m.chance(25) {
		fields["c"] = fmt.Appendf(nil, `"%d kg"`, c)
	} else if present {
		fields["c"] = fmt.Appendf(nil, `"%d"`, c)
	}
	text, err := json.Marshal(fields)
	must(m.t, err)
	return string(text)
}

// cureSome adds some of the missing parents, and gives other rows children, so that their deletes are rejected.
func (m *model) cureSome() {
	m.random.Shuffle(len(m.orphans), func(i, j int) { m.orphans[i], m.orphans[j] = m.orphans[j], m.orphans[i] })
	m.addParents(len(m.orphans) / 2)
	m.s.Exec("DELETE FROM kids", fmt.Sprint("INSERT INTO kids SELECT id FROM t WHERE id % 2 = ", m.random.IntN(2)))
}

func (m *model) cureAll() {
	m.addParents(len(m.orphans))
	m.s.Exec("DELETE FROM kids")
}

func (m *model) addParents(count int) {
	var tuples []string
	for _, id := range m.orphans[:count] {
		tuples = append(tuples, fmt.Sprintf("(%d)", id))
	}
	m.orphans = m.orphans[count:]
	m.s.Exec("INSERT INTO parents VALUES " + strings.Join(tuples, ", "))
}

// replaySome replays a third of the letters, with or without their repair.
func (m *model) replaySome() {
	flags := []string{"--yes"}
	if m.chance(75) {
		flags = append(flags, "--patch", modelRepair)
	}
	for i, id := range m.s.Rows("SELECT error_id FROM spillway_letters WHERE status = 'pending' ORDER BY error_id") {
		if i == 0 || m.chance(33) {
			flags = append(flags, "--id", id)
		}
	}
	if result := m.s.DLQ("replay", flags...); result.Exit != 0 {
		result.Expect(3)
	}
}

func (m *model) compare(got []string) {
	stored := map[string]string{}
	for _, line := range got {
		id, _, _ := strings.Cut(line, "|")
		stored[id] = line
	}
	for id := range modelKeys {
		want := ""
		if values := m.table[id]; values != nil {
			cells := []string{strconv.Itoa(id)}
			for _, column := range []string{"a", "b", "c", "v"} {
				cell := "NULL"
				if value, present := values[column]; present {
					cell = strconv.Itoa(value)
				}
				cells = append(cells, cell)
			}
			want = strings.Join(cells, "|")
		}
		if row := stored[strconv.Itoa(id)]; row != want {
			m.t.Fatalf("row %d is %q, and should be %q, after:\n%s", id, row, want, strings.Join(m.stories[id], "\n"))
		}
	}
}
