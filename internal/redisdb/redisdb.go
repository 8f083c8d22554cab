// Package redisdb makes clients of a Redis server, of a master that Sentinels watch, or of a Cluster.
package redisdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/spillway/spillway/internal/certs"
)

// Timeout is the default for making a connection, and for an answer.
const Timeout = 2 * time.Second

// Mode is how Redis is deployed.
type Mode string

// The modes. The zero value is Single.
const (
	Single   Mode = "SINGLE"
	Sentinel Mode = "SENTINEL"
	Cluster  Mode = "CLUSTER"
)

// Settings say how to reach Redis. They print as its addresses.
type Settings struct {
	// Options are what a URL says. Addr is a Sentinel's or a node's, unless the mode is Single.
	redis.Options
	Mode Mode
	// Nodes are more Sentinels, or more nodes of the Cluster.
	Nodes []string
	// MasterName is what the Sentinels call the master.
	MasterName                     string
	SentinelUser, SentinelPassword string
}

// HasManyServers reports whether a client follows its keys from server to server.
func (s *Settings) HasManyServers() bool { return s.Mode == Sentinel || s.Mode == Cluster }

func (s *Settings) addresses() []string { return append([]string{s.Addr}, s.Nodes...) }

func (s *Settings) String() string {
	addresses := strings.Join(s.addresses(), ",")
	switch s.Mode {
	case Sentinel:
		return fmt.Sprintf("%s (Sentinels of %s)", addresses, s.MasterName)
	case Cluster:
		return addresses + " (Cluster)"
	}
	return addresses
}

// silence stops the client printing errors that it also returns.
var silence = sync.OnceFunc(logging.Disable)

// Connect returns a client that keeps so many connections to a server, and makes them when it is first used.
// It gives up soon, so that its caller can report an outage. onConnect, unless nil, hears of each new connection.
func (s *Settings) Connect(connections int, onConnect func()) redis.UniversalClient {
	silence()
	o := s.Options
	o.PoolSize = connections
	o.PipelinePoolSize = -1
	o.MinIdleConns = 0
	o.MaxRetries = 1
	o.DialerRetries = 1
	o.DialTimeout = cmp.Or(o.DialTimeout, Timeout)
	o.ReadTimeout = cmp.Or(o.ReadTimeout, Timeout)
	o.ContextTimeoutEnabled = true
	// These two would send commands that a user with the least rights may not.
	o.DisableIdentity = true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	if o.TLSConfig != nil {
		o.Dialer = dialTLS(o.TLSConfig, o.DialTimeout)
	}
	if onConnect != nil {
		o.OnConnect = func(context.Context, *redis.Conn) error {
			onConnect()
			return nil
		}
	}
	if !s.HasManyServers() {
		return redis.NewClient(&o)
	}
	many := redis.UniversalOptions{
		Addrs:                    s.addresses(),
		MasterName:               s.MasterName,
		SentinelUsername:         s.SentinelUser,
		SentinelPassword:         s.SentinelPassword,
		Username:                 o.Username,
		Password:                 o.Password,
		DB:                       o.DB,
		TLSConfig:                o.TLSConfig,
		ClientName:               o.ClientName,
		Protocol:                 o.Protocol,
		PoolSize:                 o.PoolSize,
		DialerRetries:            o.DialerRetries,
		OnConnect:                o.OnConnect,
		Dialer:                   o.Dialer,
		DialTimeout:              o.DialTimeout,
		ReadTimeout:              o.ReadTimeout,
		WriteTimeout:             o.WriteTimeout,
		ContextTimeoutEnabled:    true,
		DisableIdentity:          true,
		MaintNotificationsConfig: o.MaintNotificationsConfig,
	}
	if s.Mode == Sentinel {
		failover := many.Failover()
		failover.PipelinePoolSize = -1
		failover.MaxRetries = o.MaxRetries
		return redis.NewFailoverClient(failover)
	}
	cluster := many.Cluster()
	// A node that is gone redirects nobody, so only a fresh map of the slots finds its successor.
	cluster.PipelinePoolSize = -1
	cluster.ClusterStateReloadInterval = time.Second
	return redis.NewClusterClient(cluster)
}

// Explain adds to an error where Redis is, and what a wrong setting may have to do with it.
func (s *Settings) Explain(err error) error {
	if hint := s.hint(err); hint != "" {
		return fmt.Errorf("redis at %s: %w; %s", s, err, hint)
	}
	return fmt.Errorf("redis at %s: %w", s, err)
}

func (s *Settings) hint(err error) string {
	_, moved := redis.IsMovedError(err)
	switch {
	case moved && s.Mode != Cluster:
		return "it is a Cluster, so set mode = CLUSTER"
	case s.Mode == Cluster && strings.Contains(err.Error(), "cluster support disabled"):
		return "remove mode = CLUSTER"
	case s.Mode == Sentinel && errors.Is(err, redis.Nil) && strings.Contains(err.Error(), "sentinels"):
		return "they know no master by this master_name"
	}
	return ""
}

// Refused reports whether Redis is up and turns the settings down, which waiting does not cure.
func (s *Settings) Refused(err error) bool {
	return redis.IsAuthError(err) || redis.IsPermissionError(err) || certs.Refused(err) || s.hint(err) != ""
}
