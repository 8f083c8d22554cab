package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// jobFile has default options, and limits that make Redis count without stopping the run.
const jobFile = `
env {
  job.name = ${name}
  budget { redis_url = ${redis} }
  error_handler {
    mode = ROUTE
    max_error_records = 100000000
    include_original_data = true
    sink { plugin_name = Jdbc, url = ${url}, user = ${user}, password = ${password}, error_table = orders_error }
  }
}
source { Kafka { bootstrap.servers = ${broker}, topic = ${topic}, schema = auto, %s } }
sink { Jdbc { url = ${url}, user = ${user}, password = ${password}, %s } }
`

// windowsAndAlerts has the gate judge every batch, and refuse none.
const windowsAndAlerts = `env { error_handler {
  window = 10m, max_error_ratio = 0.5, alerts = [{ ratio = 0.005, action = NOTIFY }, { ratio = 0.5, action = PAUSE }]
} }`

// chain gives the same rows as no chain: the lookup restores the sku that the query has put in lower case.
const chain = `transform {
  Extract { columns = [
    { path = id, type = bigint }, { path = customer, type = string }, { path = sku, type = string }, { path = city, type = string }
    { path = status, type = string, default = CREATED }, { path = note, type = string }, { path = quantity, type = int }
    { path = amount, type = "decimal(12,2)" }, { path = ordered_at, type = timestamp }
  ] }
  Sql { query = """select id, customer, lower(sku) as sku, city, upper(status) as status, note, quantity, amount, ordered_at
    from dual where quantity > 0 and amount >= 1""" }
  Lookup { jdbc { url = ${url}, user = ${user}, password = ${password}, table = products, match { code = sku } }, fields = [{ name = sku }] }
}`

func fillProducts() []string {
	tuples := make([]string, products)
	for i := range tuples {
		tuples[i] = fmt.Sprintf("('sku-%05d','SKU-%05[1]d')", i)
	}
	return []string{
		"CREATE TABLE products (code VARCHAR(16) PRIMARY KEY, sku VARCHAR(16))",
		"INSERT INTO products VALUES " + strings.Join(tuples, ","),
	}
}

// variant is how a job differs from jobFile.
type variant struct {
	// source and sink are more keys of those blocks, and more is text for the end of the file.
	source, sink, more string
	urlParameters      string
	// databaseHost and redisURL are those of proxies.
	databaseHost, redisURL string
	setUp                  []string
	// isKeyed upserts, and isHalfStored finds every other row stored.
	isKeyed, isHalfStored bool
	// table is "orders" by default.
	table string
	// isRelayed counts the round trips to the database, and delay is added each way.
	isRelayed bool
	delay     time.Duration
}

// job is a job file that has been written.
type job struct{ name, path, binary string }

func (s *stage) writeJob(d *database, topic string, v variant) (job, error) {
	j := job{name: s.newRun(), path: filepath.Join(s.folder, "job.conf"), binary: s.binary}
	s.created = append(s.created, j.name+".dlq")
	if v.isKeyed {
		v.sink += "\nprimary_keys = [id]"
	}
	v.sink = fmt.Sprintf("table = %q\n%s", cmp.Or(v.table, "orders"), v.sink)
	user, password := d.login()
	values := fmt.Sprintf("name = %q\nredis = %q\nurl = %q\nuser = %q\npassword = %q\nbroker = %q\ntopic = %q\n", j.name,
		cmp.Or(v.redisURL, s.redis), d.jdbcURL(cmp.Or(v.databaseHost, d.address.Host))+v.urlParameters, user, password,
		s.broker, topic)
	return j, os.WriteFile(j.path, []byte(values+fmt.Sprintf(jobFile, v.source, v.sink)+v.more), 0o600)
}

func (j job) start(ctx context.Context, stdout io.Writer, args ...string) (*process, error) {
	command := exec.CommandContext(ctx, j.binary, append(args, j.path)...)
	command.Stdout = stdout
	return startProcess(command)
}

// measure times a command on the job file, from process start to exit.
func (j job) measure(ctx context.Context, stdout io.Writer, args ...string) (measurement, error) {
	p, err := j.start(ctx, stdout, args...)
	if err != nil {
		return measurement{}, err
	}
	return p.wait()
}

// prepareJob readies the database for a topic, and writes a new job.
func (s *stage) prepareJob(ctx context.Context, d *database, t *topic, v variant) (job, error) {
	stored := t.duplicated
	if v.isHalfStored {
		stored = t.halved
	}
	if t.avro {
		v.source += `format = avro, avro_schema = """` + avroSchema + `"""`
	}
	if t.changes == debezium {
		v.source += "format = debezium_json"
	}
	if t.tables > 0 {
		v.table = "orders_${field:shard}"
		v.sink += "tables = [" + strings.Join(t.tableNames(), ", ") + "]"
		v.setUp, _ = t.spreadTables(d.likeOrders)
	}
	if err := d.renew(ctx, stored, v.setUp...); err != nil {
		return job{}, err
	}
	return s.writeJob(d, t.name, v)
}

// runJob measures one member, and verifies what it did.
func (s *stage) runJob(ctx context.Context, d *database, t *topic, v variant) (measurement, error) {
	var wire *relay
	if v.isRelayed {
		var err error
		wire, err = newRelay(d.address.Host, v.delay)
		if err != nil {
			return measurement{}, err
		}
		defer wire.Close()
		v.databaseHost = wire.Addr().String()
	}
	j, err := s.prepareJob(ctx, d, t, v)
	if err != nil {
		return measurement{}, err
	}
	result, err := j.measure(ctx, nil, "run")
	if err != nil {
		return result, err
	}
	if wire != nil {
		result.tripsPerBatch = wire.tripsPerBatch()
	}
	return result, s.verifyJob(ctx, d, t, j)
}

func (s *stage) verifyJob(ctx context.Context, d *database, t *topic, j job) error {
	onTopic, err := s.countRecords(ctx, j.name+".dlq")
	if err == nil && onTopic != t.bad.rows {
		err = fmt.Errorf("%d letters are on the topic, want %d", onTopic, t.bad.rows)
	}
	from := "orders"
	if t.tables > 0 {
		_, from = t.spreadTables("")
	}
	return errors.Join(
		err,
		d.verifyTable(ctx, from, d.line, t.want),
		d.verifyTable(ctx, "orders_error", "original_data", t.bad),
	)
}

func (s *stage) countRecords(ctx context.Context, topic string) (records int64, err error) {
	ends, err := kadm.NewClient(s.kafka).ListEndOffsets(ctx, topic)
	ends.Each(func(end kadm.ListedOffset) { records += end.Offset })
	return records, err
}
