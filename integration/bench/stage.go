package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// stage is the servers, and a database, a folder and topics of the benchmark's own.
type stage struct {
	name, folder, version string
	broker, redis         string
	mysql                 *url.URL
	db                    *sql.DB
	kafka                 *kgo.Client
	topics                []string
	expected              map[workload]contents
	runs                  int
}

// contents sums up a table, and the rows that were kept out of it.
type contents struct{ rows, checksum, bad int64 }

// service returns a server's address from the environment, or from what `make services-up` wrote.
func service(name string) string {
	key := "SPILLWAY_TEST_" + name
	if address := os.Getenv(key); address != "" {
		return address
	}
	listed, _ := os.ReadFile(".services/env") // a server that is not listed fails when it is used
	for line := range strings.Lines(string(listed)) {
		if address, found := strings.CutPrefix(line, key+"="); found {
			return strings.TrimSpace(address)
		}
	}
	return ""
}

func newStage(ctx context.Context) (s *stage, err error) {
	s = &stage{name: "bench_" + strings.ToLower(rand.Text()[:8]), broker: service("KAFKA"), redis: service("REDIS"), expected: map[workload]contents{}}
	if s.mysql, err = url.Parse(cmp.Or(service("MYSQL"), service("MARIADB"))); err != nil || s.broker == "" {
		return nil, errors.New("no test servers; run make services-up")
	}
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User = "tcp", s.mysql.Host, s.mysql.User.Username()
	config.Passwd, _ = s.mysql.User.Password()
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	s.db = sql.OpenDB(connector)
	s.db.SetMaxOpenConns(1) // so that USE lasts
	if err := s.db.QueryRowContext(ctx, "SELECT CONCAT(@@version_comment, ' ', @@version)").Scan(&s.version); err != nil {
		return nil, err
	}
	if s.kafka, err = kgo.NewClient(kgo.SeedBrokers(s.broker)); err != nil {
		return nil, err
	}
	s.folder, err = os.MkdirTemp("", s.name)
	return s, err
}

func (s *stage) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_, topicsErr := kadm.NewClient(s.kafka).DeleteTopics(ctx, s.topics...)
	if err := errors.Join(topicsErr, s.exec(ctx, "DROP DATABASE IF EXISTS "+s.name), s.db.Close(), os.RemoveAll(s.folder)); err != nil {
		fmt.Fprintln(os.Stderr, "bench: cleaning up:", err)
	}
	s.kafka.Close()
}

func (s *stage) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := s.db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) topic(w workload) string { return fmt.Sprintf("%s_%d_%d", s.name, w.rows, w.badEvery) }

// file holds all of a clean workload's rows, or those of a dirty one that are stored beforehand.
func (s *stage) file(w workload) string { return filepath.Join(s.folder, s.topic(w)+".tsv") }

func (s *stage) prepare(ctx context.Context, workloads ...workload) error {
	for _, w := range workloads {
		s.topics = append(s.topics, s.topic(w))
		if _, err := kadm.NewClient(s.kafka).CreateTopic(ctx, partitions, -1, nil, s.topic(w)); err != nil {
			return err
		}
		if err := s.generate(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) generate(ctx context.Context, w workload) error {
	file, err := os.Create(s.file(w))
	if err != nil {
		return err
	}
	lines := bufio.NewWriter(file)
	produced := kgo.AbortingFirstErrPromise(s.kafka)
	var expected contents
	for id := range w.rows {
		o := w.order(id)
		s.kafka.Produce(ctx, &kgo.Record{Topic: s.topic(w), Key: []byte(strconv.Itoa(id)), Value: o.json()}, produced.Promise())
		if w.isTooLong(id) || w.isDuplicate(id) {
			expected.bad++
			o.status = "STORED"
		}
		if w.badEvery == 0 || w.isDuplicate(id) {
			fmt.Fprintln(lines, o.line())
		}
		if !w.isTooLong(id) {
			expected.rows++
			expected.checksum += int64(crc32.ChecksumIEEE([]byte(o.line())))
		}
	}
	s.expected[w] = expected
	return errors.Join(produced.Err(), lines.Flush(), file.Close())
}

func (s *stage) emptyDatabase(ctx context.Context) error {
	return s.exec(ctx, "DROP DATABASE IF EXISTS "+s.name, "CREATE DATABASE "+s.name+" CHARACTER SET utf8mb4", "USE "+s.name, createTable)
}

func (s *stage) load(ctx context.Context, w workload) error {
	mysql.RegisterLocalFile(s.file(w))
	return s.exec(ctx, fmt.Sprintf("LOAD DATA LOCAL INFILE %q INTO TABLE orders CHARACTER SET utf8mb4", s.file(w)))
}

func (s *stage) loadFile(ctx context.Context, w workload) (measurement, error) {
	if err := s.emptyDatabase(ctx); err != nil {
		return measurement{}, err
	}
	began := time.Now()
	if err := s.load(ctx, w); err != nil {
		return measurement{}, err
	}
	return measurement{took: time.Since(began)}, s.verifyRows(ctx, w)
}

func (s *stage) verifyRows(ctx context.Context, w workload) error {
	want := s.expected[w]
	got := contents{bad: want.bad}
	err := s.db.QueryRowContext(ctx, `SELECT COUNT(*), COALESCE(SUM(CRC32(
		CONCAT_WS('\t', id, customer, sku, city, status, note, quantity, amount, ordered_at))), 0) FROM orders`).Scan(&got.rows, &got.checksum)
	if err == nil && got != want {
		err = fmt.Errorf("the table holds %+v, want %+v", got, want)
	}
	return err
}

func (s *stage) verifyLetters(ctx context.Context, w workload, topic string) error {
	var inTable, onTopic int64
	if err := s.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM orders_error").Scan(&inTable); err != nil {
		return err
	}
	ends, err := kadm.NewClient(s.kafka).ListEndOffsets(ctx, topic)
	ends.Each(func(end kadm.ListedOffset) { onTopic += end.Offset })
	if want := s.expected[w].bad; err == nil && (inTable != want || onTopic != want) {
		err = fmt.Errorf("%d letters are in the table and %d on the topic, want %d", inTable, onTopic, want)
	}
	return err
}
