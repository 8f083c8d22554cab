package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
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
source { Kafka { bootstrap.servers = ${broker}, topic = ${topic}, schema = auto } }
sink { Jdbc { url = ${url}, user = ${user}, password = ${password}, table = orders } }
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
	return []string{"CREATE TABLE products (code VARCHAR(16) PRIMARY KEY, sku VARCHAR(16))", "INSERT INTO products VALUES " + strings.Join(tuples, ",")}
}

// runJob times bin/spillway from process start to exit, and verifies what it did.
func (s *stage) runJob(ctx context.Context, w workload, more string, setUp ...string) (measurement, error) {
	if err := errors.Join(s.emptyDatabase(ctx), s.exec(ctx, setUp...)); err != nil {
		return measurement{}, err
	}
	if w.badEvery > 0 {
		if err := s.load(ctx, w); err != nil {
			return measurement{}, err
		}
	}
	name, err := s.writeJob(s.topic(w), more)
	if err != nil {
		return measurement{}, err
	}
	result, err := s.spillway(ctx, io.Discard, "run")
	if err != nil {
		return result, err
	}
	return result, errors.Join(s.verifyRows(ctx, w), s.verifyLetters(ctx, w, name+".dlq"))
}

func (s *stage) jobPath() string { return filepath.Join(s.folder, "job.conf") }

// writeJob writes the file of a new job, with more text at its end.
func (s *stage) writeJob(topic, more string) (name string, err error) {
	s.runs++
	name = fmt.Sprintf("%s_run%d", s.name, s.runs)
	s.topics = append(s.topics, name+".dlq")
	password, _ := s.mysql.User.Password()
	// The benchmark's bulk load has no TLS either.
	url := "jdbc:mysql://" + s.mysql.Host + "/" + s.name + "?useSSL=false"
	values := fmt.Sprintf("name = %q\nredis = %q\nurl = %q\nuser = %q\npassword = %q\nbroker = %q\ntopic = %q\n",
		name, s.redis, url, s.mysql.User.Username(), password, s.broker, topic)
	return name, os.WriteFile(s.jobPath(), []byte(values+jobFile+more), 0o600)
}

// spillway measures a command on the job file, from process start to exit.
func (s *stage) spillway(ctx context.Context, stdout io.Writer, args ...string) (measurement, error) {
	var log bytes.Buffer
	command := exec.CommandContext(ctx, "bin/spillway", append(args, s.jobPath())...)
	command.Stdout, command.Stderr = stdout, &log
	began := time.Now()
	if err := command.Start(); err != nil {
		return measurement{}, err
	}
	peak := make(chan float64)
	running, exited := context.WithCancel(ctx)
	go func() { peak <- watchMemory(running, command.Process.Pid) }()
	err := command.Wait()
	exited()
	result := measurement{took: time.Since(began), cpu: command.ProcessState.UserTime() + command.ProcessState.SystemTime(), peakMB: <-peak}
	switch {
	case err != nil:
		return result, fmt.Errorf("%w\n%s", err, &log)
	case result.peakMB == 0:
		return result, errors.New("cannot read the process's memory: that needs Linux's /proc")
	}
	return result, nil
}

// watchMemory returns a process's peak resident memory. Its rusage would not do, as that starts from its parent's.
func watchMemory(ctx context.Context, pid int) (peakMB float64) {
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // it is gone once the process is
		var kilobytes float64
		if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
			if _, err := fmt.Sscan(rest, &kilobytes); err == nil {
				peakMB = max(peakMB, kilobytes*1024/1e6)
			}
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return peakMB
		}
	}
}
