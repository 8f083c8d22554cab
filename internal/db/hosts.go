package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// otherHostsWait is how long the other hosts get to answer, once one has been found writable.
	otherHostsWait = time.Second
	// listedLifetime ends a connection to one of several hosts, so that an idle member also leaves a demoted server.
	listedLifetime = 30 * time.Second
)

// Hosts returns each host:port of Address.
func (s Settings) Hosts() []string { return strings.Split(s.Address, ",") }

// FollowsWriter reports whether connections look for the writable one among several hosts.
func (s Settings) FollowsWriter() bool { return len(s.Hosts()) > 1 && !s.OnlyReads }

// at returns the settings for one of the Hosts.
func (s Settings) at(address string) Settings {
	s.Address = address
	if s.TLS != nil {
		s.TLS = s.TLS.Clone()
		s.TLS.ServerName, _, _ = net.SplitHostPort(address)
	}
	return s
}

// Role is what a server says of itself.
type Role struct {
	IsWritable bool
	// Cluster is equal for two addresses that lead to the same data, such as the nodes of a Galera cluster.
	Cluster string
}

// RoleQuery asks a server for its Role. Its answer has two columns.
type RoleQuery struct {
	SQL  string
	Read func(rows [][]string) Role
}

// RoleQuery implements Dialect.
func (Standard) RoleQuery() RoleQuery { return RoleQuery{} }

// Cluster returns the Role.Cluster of the server that answers, which changes with a failover.
func Cluster(ctx context.Context, q Querier) (string, error) {
	query := q.Dialect().RoleQuery()
	if query.SQL == "" {
		return "", nil
	}
	var pairs [][]string
	err := Select(ctx, q, func(rows *sql.Rows) error {
		pair := make([]string, 2)
		pairs = append(pairs, pair)
		return rows.Scan(&pair[0], &pair[1])
	}, query.SQL)
	if err != nil {
		return "", err
	}
	return query.Read(pairs).Cluster, nil
}

// NewConnector returns the connector of the one host, or one that finds the writable server among several.
func NewConnector(
	settings Settings, query RoleQuery, forHost func(Settings) (driver.Connector, error),
) (driver.Connector, error) {
	list := &hostList{settings: settings, query: query}
	for _, address := range settings.Hosts() {
		connector, err := forHost(settings.at(address))
		if err != nil {
			return nil, err
		}
		list.hosts = append(list.hosts, &host{Connector: connector, address: address})
	}
	if len(list.hosts) == 1 {
		return list.hosts[0].Connector, nil
	}
	return list, nil
}

type host struct {
	driver.Connector
	address string
}

// hostList stays with the server that it has found, until that fails or becomes read-only.
type hostList struct {
	settings Settings
	query    RoleQuery
	hosts    []*host
	current  atomic.Pointer[host]
}

// hostAnswer has either a connection to a host that is fit for use, or an error.
type hostAnswer struct {
	host    *host
	conn    driver.Conn
	cluster string
	err     error
}

func (l *hostList) Driver() driver.Driver { return l.hosts[0].Driver() }

func (l *hostList) Connect(ctx context.Context) (driver.Conn, error) {
	if current := l.current.Load(); current != nil {
		if answer := l.ask(ctx, current); answer.err == nil {
			return answer.conn, nil
		}
		l.current.CompareAndSwap(current, nil)
	}
	answers := l.askAll(ctx)
	chosen, err := l.choose(answers)
	for _, answer := range answers {
		if answer.conn != nil && answer.host != chosen.host {
			_ = answer.conn.Close()
		}
	}
	l.current.Store(chosen.host)
	return chosen.conn, err
}

func (l *hostList) askAll(ctx context.Context) []hostAnswer {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	arrivals := make(chan hostAnswer)
	for _, h := range l.hosts {
		go func() { arrivals <- l.ask(ctx, h) }()
	}
	answers := make([]hostAnswer, len(l.hosts))
	for range l.hosts {
		answer := <-arrivals
		answers[slices.Index(l.hosts, answer.host)] = answer
		if answer.err == nil {
			time.AfterFunc(otherHostsWait, cancel)
		}
	}
	return answers
}

var errReadOnly = errors.New("it is read-only")

func (l *hostList) ask(ctx context.Context, h *host) hostAnswer {
	conn, err := h.Connect(ctx)
	if err != nil {
		return hostAnswer{host: h, err: err}
	}
	rows, err := queryTexts(ctx, conn, l.query.SQL)
	var role Role
	if err == nil {
		role = l.query.Read(rows)
	}
	if err == nil && !role.IsWritable && !l.settings.OnlyReads {
		err = errReadOnly
	}
	if err != nil {
		_ = conn.Close()
		return hostAnswer{host: h, err: err}
	}
	return hostAnswer{host: h, conn: conn, cluster: role.Cluster}
}

// choose refuses to pick one of two servers that both take writes, as members could then fill different ones.
func (l *hostList) choose(answers []hostAnswer) (hostAnswer, error) {
	fit := slices.DeleteFunc(slices.Clone(answers), func(answer hostAnswer) bool { return answer.err != nil })
	if len(fit) == 0 {
		err := errors.New("no host of the URL can be used")
		for _, answer := range answers {
			err = fmt.Errorf("%w; %s: %w", err, answer.host.address, answer.err)
		}
		return hostAnswer{}, err
	}
	first := fit[0]
	other := slices.IndexFunc(fit, func(answer hostAnswer) bool { return answer.cluster != first.cluster })
	if other >= 0 && !l.settings.OnlyReads && !l.settings.HostsAreEqual {
		return hostAnswer{}, fmt.Errorf("%s and %s are different servers, and both take writes; "+
			"make the replica or the old primary read-only, or take it out of the URL", first.host.address, fit[other].host.address)
	}
	return first, nil
}

func queryTexts(ctx context.Context, conn driver.Conn, query string) (all [][]string, err error) {
	querier, ok := conn.(driver.QueryerContext)
	if !ok {
		return nil, errors.New("the driver's connections cannot run queries")
	}
	rows, err := querier.QueryContext(ctx, query, nil)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values := make([]driver.Value, len(rows.Columns()))
	for {
		if err := rows.Next(values); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		texts := make([]string, len(values))
		for i, value := range values {
			texts[i] = fmt.Sprintf("%s", value)
		}
		all = append(all, texts)
	}
}
