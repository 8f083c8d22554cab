//go:build integration

package upgrade

import (
	"context"
	"database/sql"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// fixture is all that a job has left in its database, in Redis and in Kafka.
type fixture struct {
	DDL     []string                     `json:"ddl"`
	Tables  map[string]table             `json:"tables"`
	Redis   map[string]map[string][]byte `json:"redis"`
	Offset  int64                        `json:"group_offset"`
	Stamp   string                       `json:"stamp"`
	Letters []letter                     `json:"letters"`
}

// table has its binary columns in base64.
type table struct {
	Columns []string    `json:"columns"`
	Binary  []bool      `json:"binary"`
	Rows    [][]*string `json:"rows"`
}

type letter struct {
	Key, Value string
	Headers    []kgo.RecordHeader
}

func connectRedis(t *testing.T, s *e2e.Sandbox) *redis.Client {
	options, err := redis.ParseURL(s.Redis)
	must(t, err)
	client := redis.NewClient(options)
	t.Cleanup(func() { client.Close() })
	return client
}

func capture(t *testing.T, s *e2e.Sandbox) fixture {
	var ddl struct {
		Databases []struct{ Statements []string }
	}
	s.Run("ddl", "--json").Expect(0).Decode(&ddl)
	f := fixture{DDL: ddl.Databases[0].Statements, Tables: map[string]table{}, Redis: map[string]map[string][]byte{}}
	for _, name := range s.Tables() {
		// Making the tables records their format, and nothing reads the error table.
		if name != "spillway_format" && name != "errors" {
			f.Tables[name] = dump(t, s, name)
		}
	}
	client := connectRedis(t, s)
	keys, err := client.Keys(t.Context(), "spillway:*"+s.Rows("SELECT uid FROM spillway_jobs")[0]+"*").Result()
	must(t, err)
	for _, key := range keys {
		fields, err := client.HGetAll(t.Context(), key).Result()
		must(t, err)
		f.Redis[key] = map[string][]byte{}
		for field, value := range fields {
			f.Redis[key][field] = []byte(value)
		}
	}
	offsets, err := s.Admin.FetchOffsets(t.Context(), s.Group)
	must(t, err)
	f.Offset = offsets[s.Name][0].At
	f.Stamp = offsets[s.Name][0].Metadata
	for _, record := range s.Read(s.LetterTopic) {
		f.Letters = append(f.Letters, letter{string(record.Key), string(record.Value), record.Headers})
	}
	return f
}

func dump(t *testing.T, s *e2e.Sandbox, name string) (dumped table) {
	rows, err := s.DB.QueryContext(t.Context(), "SELECT * FROM "+name)
	must(t, err)
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	must(t, err)
	cells := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns))
	for i, column := range columns {
		kind := column.DatabaseTypeName()
		dumped.Columns = append(dumped.Columns, column.Name())
		dumped.Binary = append(dumped.Binary, strings.HasSuffix(kind, "BLOB") || kind == "BYTEA")
		targets[i] = &cells[i]
	}
	for rows.Next() {
		must(t, rows.Scan(targets...))
		texts := make([]*string, len(cells))
		for i, cell := range cells {
			if cell.Valid && dumped.Binary[i] {
				texts[i] = new(base64.StdEncoding.EncodeToString([]byte(cell.String)))
			} else if cell.Valid {
				texts[i] = &cell.String
			}
		}
		dumped.Rows = append(dumped.Rows, texts)
	}
	must(t, rows.Err())
	return dumped
}

// restoreTables changes nothing of a fixture but its topic's id, which a broker chooses.
func (f fixture) restoreTables(t *testing.T, s *e2e.Sandbox) {
	s.Exec(f.DDL...)
	for name, dumped := range f.Tables {
		dumped.load(t, s, name)
	}
	topics, err := s.Admin.ListTopics(t.Context(), s.Name)
	must(t, err)
	id := topics[s.Name].ID
	s.Exec("UPDATE spillway_positions SET topic_id = '" + hex.EncodeToString(id[:]) + "'")
}

func (f fixture) restore(t *testing.T, s *e2e.Sandbox) {
	f.restoreTables(t, s)
	client := connectRedis(t, s)
	for key, fields := range f.Redis {
		must(t, client.Del(t.Context(), key).Err())
		for field, value := range fields {
			must(t, client.HSet(t.Context(), key, field, value).Err())
		}
		t.Cleanup(func() { client.Del(context.Background(), key) })
	}
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: s.Name, At: f.Offset, LeaderEpoch: -1, Metadata: f.Stamp})
	must(t, s.Admin.CommitAllOffsets(t.Context(), s.Group, offsets))
	for _, l := range f.Letters {
		s.Send(&kgo.Record{Topic: s.LetterTopic, Key: []byte(l.Key), Value: []byte(l.Value), Headers: l.Headers})
	}
}

func (dumped table) load(t *testing.T, s *e2e.Sandbox, name string) {
	quote := "`"
	columns := make([]string, len(dumped.Columns))
	marks := make([]string, len(dumped.Columns))
	for i, column := range dumped.Columns {
		marks[i] = "?"
		if s.Server.IsPostgres() {
			quote = `"`
			marks[i] = fmt.Sprint("$", i+1)
		}
		columns[i] = quote + column + quote
	}
	for _, texts := range dumped.Rows {
		values := make([]any, len(texts))
		for i, text := range texts {
			values[i] = text
			if text != nil && dumped.Binary[i] {
				content, err := base64.StdEncoding.DecodeString(*text)
				must(t, err)
				values[i] = content
			}
		}
		_, err := s.DB.ExecContext(
			t.Context(),
			fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", name, strings.Join(columns, ", "), strings.Join(marks, ", ")),
			values...)
		must(t, err)
	}
}
