package main

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"text/template"
	"time"
)

// peerFiles has a folder for each peer: what names its code, and its settings as templates.
//
//go:embed peers
var peerFiles embed.FS

// peerSettings fills in those templates.
type peerSettings struct {
	Name, Folder, Broker, Topic string
	URL, Driver, User, Password string
	GoDriver, DSN               string
	// HasEvents is set if the topic has Debezium's.
	HasEvents bool
}

// stopError is a peer that wrote no more.
type stopError struct {
	written int64
	cause   string
}

func (e *stopError) Error() string { return fmt.Sprintf("stops after %d rows: %s", e.written, e.cause) }

// refusal matches what a database says of a bad row.
var refusal = regexp.MustCompile(`(?i)(data too long|value too long|duplicate entry|duplicate key value).{0,40}`)

func (s *stage) runConnect(ctx context.Context, d *database, t *topic) (measurement, error) {
	return s.runJava(ctx, d, t, "connect", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"org.apache.kafka.connect.cli.ConnectStandalone", "worker.properties", "sink.properties")
}

func (s *stage) runSeaTunnel(ctx context.Context, d *database, t *topic) (measurement, error) {
	return s.runJava(ctx, d, t, "seatunnel", "-Dhazelcast.config=hazelcast.yaml", "-Dseatunnel.config=seatunnel.yaml",
		"-DSEATUNNEL_HOME=.", "org.apache.seatunnel.core.starter.seatunnel.SeaTunnelClient", "--master", "local", "--config",
		"job.conf")
}

func (s *stage) runJava(ctx context.Context, d *database, t *topic, peer string, args ...string) (measurement, error) {
	folder, err := s.configurePeer(d, t, peer)
	if err != nil {
		return measurement{}, err
	}
	jars, err := fetchJars(ctx, peer, folder)
	if err != nil {
		return measurement{}, err
	}
	args = append([]string{"-Xms2g", "-Xmx2g", "-Duser.timezone=UTC", "-cp", jars + "/*"}, args...)
	command := exec.CommandContext(ctx, "java", args...)
	command.Dir = folder
	return runPeer(ctx, d, t, command)
}

// runPeer times a peer from its first row that can be read to its last, which leaves out its start and its first batch.
func runPeer(ctx context.Context, d *database, t *topic, command *exec.Cmd) (measurement, error) {
	if err := d.renew(ctx, t.duplicated); err != nil {
		return measurement{}, err
	}
	p, err := startProcess(command)
	if err != nil {
		return measurement{}, err
	}
	var began time.Time
	var cpuBefore time.Duration
	if err = awaitRows(ctx, p, d, t.first, 1); err == nil {
		began = time.Now()
		cpuBefore = p.cpuSoFar()
		err = awaitRows(ctx, p, d, t.last, len(t.last))
	}
	took := time.Since(began)
	result, _ := p.stop(syscall.SIGKILL) // its exit says nothing
	if cause := refusal.Find(p.log.Bytes()); errors.Is(err, errGone) && cause != nil {
		rows, err := d.count(ctx, "orders")
		return result, cmp.Or[error](err,
			&stopError{written: rows - int64(bytes.Count(t.duplicated, []byte("\n"))), cause: string(cause)})
	} else if err != nil {
		return result, fmt.Errorf("%w\n%s", err, p.tail())
	}
	return measurement{took: took, cpu: result.cpu - cpuBefore, peakMB: result.peakMB}, d.verify(ctx, t.want)
}

// awaitRows returns once so many of the ids are in the table. A peer that neither works nor writes counts as gone.
func awaitRows(ctx context.Context, p *process, d *database, ids map[int32]int, wanted int) error {
	const patience, idleShare = 8 * time.Second, 10
	list := strings.Trim(strings.ReplaceAll(fmt.Sprint(slices.Collect(maps.Values(ids))), " ", ","), "[]")
	checkedAt := time.Now()
	cpu := p.cpuSoFar()
	rows := int64(-1)
	return p.await(ctx, 50*time.Millisecond, func() (bool, error) {
		if time.Since(checkedAt) > patience {
			if p.cpuSoFar()-cpu < patience/idleShare {
				now, err := d.count(ctx, "orders")
				if now == rows || err != nil {
					return false, cmp.Or(err, errGone)
				}
				rows = now
			}
			checkedAt = time.Now()
			cpu = p.cpuSoFar()
		}
		found, err := d.count(ctx, "orders WHERE id IN ("+list+")")
		return found >= int64(wanted), err
	})
}

func (s *stage) configurePeer(d *database, t *topic, peer string) (folder string, err error) {
	settings := peerSettings{
		Name:   s.newRun(),
		Broker: s.broker,
		Topic:  t.name,
		URL:    d.jdbcURL(d.address.Host) + d.peerParameters,
		Driver: d.peerDriver,

		GoDriver:  strings.ToLower(d.service),
		DSN:       d.dsn(d.address, d.name),
		HasEvents: t.changes == debezium,
	}
	settings.Folder = filepath.Join(s.folder, settings.Name)
	s.created = append(s.created, settings.Name+".dlq")
	settings.User, settings.Password = d.login()
	templates, err := template.ParseFS(peerFiles, "peers/"+peer+"/*")
	if err = errors.Join(err, os.Mkdir(settings.Folder, 0o700)); err != nil {
		return "", err
	}
	for _, file := range templates.Templates() {
		var text strings.Builder
		if err := file.Execute(&text, settings); err != nil {
			return "", err
		}
		if err := os.WriteFile(filepath.Join(settings.Folder, file.Name()), []byte(text.String()), 0o600); err != nil {
			return "", err
		}
	}
	return settings.Folder, nil
}

// fetchJars copies the jars that a peer's pom names, once for all its runs.
func fetchJars(ctx context.Context, peer, folder string) (string, error) {
	jars := filepath.Join(filepath.Dir(folder), peer)
	if _, err := os.Stat(jars); err == nil {
		return jars, nil
	}
	output, err := exec.CommandContext(
		ctx, "mvn", "--batch-mode", "--quiet", "--file", filepath.Join(folder, "pom.xml"),
		"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies", "-DincludeScope=runtime",
		"-DoutputDirectory="+jars,
	).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("fetch the jars of %s, or leave it out with -only: %w\n%s", peer, err, output)
	}
	return jars, nil
}
