//go:build integration

package samples

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

const configs = "../../configs/"

// startExample starts a command on one of the example jobs, pointed at a sandbox.
func startExample(t *testing.T, s *e2e.Sandbox, mode, command, name string, more ...string) *e2e.Process {
	args := append([]string{command, configs + name + ".conf"}, more...)
	for _, variable := range []string{
		"mode=" + mode, "job=" + s.Name, "topic=" + s.Name, "prefix=" + s.Name, "broker=" + s.Kafka, "redis=" + s.Redis,
		"user=" + s.User, "url=" + s.URL(),
	} {
		args = append(args, "-i", variable)
	}
	return e2e.Start(t, e2e.Command{Args: args, Env: []string{"DB_PASSWORD=" + s.Password}})
}

func briefsOf(s *e2e.Sandbox) (briefs []string) {
	for _, letter := range s.Letters() {
		briefs = append(briefs, letter.Brief())
	}
	return briefs
}

func shopSandbox(t *testing.T, o e2e.Options) *e2e.Sandbox {
	script, err := os.ReadFile(configs + "order-lines.sql")
	must(t, err)
	s := e2e.New(t, o)
	s.Exec(strings.Split(strings.TrimSuffix(string(script), ";\n"), ";")...)
	return s
}

func TestOrderLines(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := shopSandbox(t, o)
		start := func(mode, command string, more ...string) *e2e.Process {
			return startExample(t, s, mode, command, "order-lines", more...)
		}
		start("BATCH", "check").Wait().Expect(0)
		start("BATCH", "try", configs+"order-lines.jsonl").Wait().Expect(0, "UNKNOWN", "62.29")
		start("BATCH", "feed", configs+"order-lines.jsonl", "--key", "user_id").Wait().Expect(0)

		const totals = `SELECT user_id, category, CAST(window_start AS char(19)), CAST(window_end AS char(19)), CAST(spent AS decimal(10,2)), line_count
			FROM category_totals ORDER BY window_start, user_id, category`
		firstWindow := []string{
			"u1|kitchen|2025-03-03 08:00:00|2025-03-03 08:05:00|62.29|3",
			"u1|office|2025-03-03 08:00:00|2025-03-03 08:05:00|3.60|1",
			"u2|UNKNOWN|2025-03-03 08:00:00|2025-03-03 08:05:00|10.00|1",
		}
		member := start("STREAMING", "run")
		e2e.Eventually(t, "the first window to close",
			func() bool { return s.Count("category_totals") >= 3 || member.Exited() })
		member.Stop(syscall.SIGTERM).Expect(0)
		e2e.EqualList(t, "the totals while the second window is open", s.Rows(totals), firstWindow...)

		start("BATCH", "run").Wait().Expect(0)
		e2e.EqualList(t, "the totals", s.Rows(totals), append(firstWindow,
			"u1|kitchen|2025-03-03 08:05:00|2025-03-03 08:10:00|69.00|1",
			"u1|office|2025-03-03 08:05:00|2025-03-03 08:10:00|12.00|1")...)
		e2e.EqualList(
			t,
			"the lines",
			s.Rows(
				"SELECT order_id, sku, category, qty, amount, CASE WHEN low_price THEN 'low' ELSE '' END FROM order_lines "+
					"ORDER BY 1, 2",
			),
			"1|KETTLE|kitchen|1|34.50|",
			"1|MUG-BLUE|kitchen|2|17.80|low",
			"1|PEN-RED|office|3|3.60|low",
			"2|NOT-LISTED|UNKNOWN|1|10.00|",
			"6|PEN-RED|office|10|12.00|low",
			"7|MUG-BLUE|kitchen|1|9.99|low",
			"8|KETTLE|kitchen|2|69.00|",
		)
		e2e.EqualList(t, "the letters", briefsOf(s), "2 SOURCE BAD_VALUE items", "3 TRANSFORM RULE_ERROR item",
			"8 TRANSFORM RULE_ERROR ordered_at", "9 SINK OUT_OF_RANGE price")
		var status e2e.Status
		start("BATCH", "status", "--json").Wait().Expect(0).Decode(&status)
		e2e.Equal(t, "the ledger", status.Ledger, e2e.Ledger{Consumed: 10, Written: 5, Filtered: 1, Rejected: 4})
	})
}

// Lookups that miss the cache, lines that the database rejects and windows that close all fall in the same batches
// here.
func TestOrderTotalsEqualTheSumsOfTheirLines(t *testing.T) {
	t.Parallel()
	const orders, users, partitions = 1500, 12, 3
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = partitions
		s := shopSandbox(t, o)
		random := rand.New(rand.NewPCG(1, 2))
		var records []*kgo.Record
		var good, lines int
		for id := range orders {
			user := random.IntN(users)
			items := make([]string, 1+random.IntN(3))
			isBad := random.IntN(40) == 0
			for i := range items {
				sku := []string{"KETTLE", "PEN-RED", fmt.Sprint("NEW-", id)}[random.IntN(3)]
				items[i] = fmt.Sprintf(`{"sku":%q,"price":%d.%02d,"qty":%d}`, sku, random.IntN(30), random.IntN(100),
					1+random.IntN(4))
			}
			if isBad {
				items = append(items, `{"sku":"KETTLE","price":1e12,"qty":1}`)
			} else {
				good++
				lines += len(items)
			}
			records = append(
				records,
				&kgo.Record{Partition: int32(user % partitions), Key: fmt.Append(nil, "u", user), Value: fmt.Appendf(
					nil, `{"order_id":%d,"user_id":"u%d","ordered_at":%d,"items":[%s]}`, id, user, 1740988800+2*id,
					strings.Join(items, ","),
				)},
			)
		}
		s.ProduceRecords(records...)
		startExample(t, s, "BATCH", "run", "order-lines").Wait().
			Expect(0, fmt.Sprintf("written=%d filtered=0 rejected=%d", good, orders-good))
		e2e.Equal(t, "the lines", s.Count("order_lines"), lines)
		e2e.Equal(t, "the lines in totals", s.Rows("SELECT SUM(line_count) FROM category_totals")[0], fmt.Sprint(lines))
		e2e.EqualList(t, "the totals that differ from their lines", s.Rows(`
			SELECT t.user_id, t.category, t.window_start FROM category_totals t LEFT JOIN order_lines l
			ON l.user_id = t.user_id AND l.category = t.category AND l.ordered_at >= t.window_start AND l.ordered_at < t.window_end
			GROUP BY 1, 2, 3 HAVING COUNT(l.sku) <> MAX(t.line_count) OR SUM(l.amount) <> MAX(t.spent)`))
	})
}

func TestTelemetry(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := e2e.New(t, o)
		options, err := redis.ParseURL(s.Redis)
		must(t, err)
		client := redis.NewClient(options)
		t.Cleanup(func() { client.Close() })
		for vehicle, region := range map[string]int{"V-1": 12, "V-2": 46} {
			must(t, client.HSet(t.Context(), s.Name+":"+vehicle, "region_id", region).Err())
			t.Cleanup(func() { client.Del(context.Background(), s.Name+":"+vehicle) })
		}
		s.CreateTopic(s.Name+".audit", 2, nil)
		startExample(t, s, "BATCH", "check", "telemetry").Wait().Expect(0)
		startExample(t, s, "BATCH", "feed", "telemetry", configs+"telemetry.jsonl").Wait().Expect(0)
		startExample(t, s, "BATCH", "run", "telemetry").Wait().Expect(0)

		const readings = "SELECT vehicle_id, latitude, longitude, speed_kmh, fuel_level, region_id, " +
			"CASE WHEN speeding THEN 'fast' ELSE '' END FROM "
		e2e.EqualList(t, "the cars", s.Rows(readings+"car_readings ORDER BY reported_at"),
			"V-1|59.91273|10.74609|48.5|71|12|", "V-1|59.91300|10.74700|52.0|70|12|")
		e2e.EqualList(t, "the trucks", s.Rows(readings+"truck_readings"), "V-2|60.39299|5.32415|121.0|40|46|fast")
		e2e.EqualList(t, "the buses", s.Rows(readings+"bus_readings"), "V-3|63.43049|10.39506|0.0|NULL|0|")
		e2e.EqualList(t, "the reading at a millisecond",
			s.Rows("SELECT fuel_level FROM car_readings WHERE reported_at = '2025-03-03 08:00:00.123'"), "71")
		e2e.EqualList(t, "the letters", briefsOf(s), "3 SINK NO_ROUTE vehicle_type", "4 TRANSFORM BAD_VALUE reported_at",
			"5 TRANSFORM RULE_ERROR latitude", "6 SINK OUT_OF_RANGE speed_kmh")

		var audit []string
		for _, record := range s.Read(s.Name + ".audit") {
			audit = append(audit, string(record.Key)+" "+string(record.Value))
		}
		slices.Sort(audit)
		e2e.EqualList(
			t,
			"the audit records",
			audit,
			`{"vehicle_id":"V-1"} {"vehicle_id":"V-1","reported_at":"2025-03-03 08:00:00.123","region_id":12,"stored_in":"car_readings"}`,
			`{"vehicle_id":"V-1"} {"vehicle_id":"V-1","reported_at":"2025-03-03 08:00:07","region_id":12,"stored_in":"car_readings"}`,
			`{"vehicle_id":"V-2"} {"vehicle_id":"V-2","reported_at":"2025-03-03 08:00:01","region_id":46,"stored_in":"truck_readings"}`,
			`{"vehicle_id":"V-3"} {"vehicle_id":"V-3","reported_at":"2025-03-03 08:00:02.5","region_id":0,"stored_in":"bus_readings"}`,
		)
	})
}
