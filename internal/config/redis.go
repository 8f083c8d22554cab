package config

import (
	"cmp"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/internal/secret"
)

// redisOptions are what a Redis URL cannot say, or is better without.
type redisOptions struct {
	Mode     redisdb.Mode `key:"mode" enum:"SINGLE,SENTINEL,CLUSTER" default:"SINGLE"`
	Nodes    []string     `key:"nodes"`
	User     string       `key:"user,username"`
	Password secret.Text  `key:"password"`

	MasterName       string      `key:"master_name"`
	SentinelUser     string      `key:"sentinel_user"`
	SentinelPassword secret.Text `key:"sentinel_password"`

	Authorities *hocon.Node `key:"ca_file"`
	Certificate *hocon.Node `key:"cert_file"`
	Key         *hocon.Node `key:"key_file"`
	KeyPassword secret.Text `key:"key_password"`
	ServerName  string      `key:"server_name"`
}

// redisSettings reads a URL and the block that goes with it, which may be nil. It returns nil if there is no URL.
func (l *loader) redisSettings(urlAt *hocon.Node, url secret.Text, block *hocon.Node) *redisdb.Settings {
	if url == "" {
		if block != nil {
			l.fail(block.Errorf("needs redis_url beside it").Suggest("give the address of the server, a Sentinel or a node there"))
		}
		return nil
	}
	var o redisOptions
	fromURL := l.redisURL(urlAt, url.Reveal())
	if !l.decode(block, &o, l.fail) {
		return nil
	}
	return l.redisWith(fromURL, o, block)
}

func (l *loader) redisWith(fromURL *redis.Options, o redisOptions, block *hocon.Node) *redisdb.Settings {
	if fromURL == nil {
		return nil
	}
	s := &redisdb.Settings{
		Options: *fromURL, Mode: o.Mode,
		MasterName: o.MasterName, SentinelUser: o.SentinelUser, SentinelPassword: o.SentinelPassword.Reveal(),
	}
	s.Username = cmp.Or(o.User, s.Username)
	s.Password = cmp.Or(o.Password.Reveal(), s.Password)
	if o.User != "" && s.Password == "" { // the client would go on as the default user
		l.fail(at(block, "user", "username").Errorf("needs a password"))
	}
	l.readRedisServers(s, o, block)
	l.secureRedis(s, o, block)
	return s
}

// redisURL does not pass on the parser's error, which quotes the URL.
func (l *loader) redisURL(node *hocon.Node, url string) *redis.Options {
	if !l.isFilledIn(node, url) {
		return nil
	}
	options, err := redis.ParseURL(strings.TrimSpace(url))
	// An unescaped # in a password would silently end the URL.
	if err != nil || strings.Contains(url, "#") {
		l.fail(node.Errorf("is not a Redis URL").
			Suggest("write redis://[[user]:password@]host:6379/0, with the password's symbols escaped, as %%40 for @"))
		return nil
	}
	return options
}

func (l *loader) readRedisServers(s *redisdb.Settings, o redisOptions, block *hocon.Node) {
	port := 6379
	if s.Mode == redisdb.Sentinel {
		port = 26379
	}
	for _, node := range o.Nodes {
		address, ok := hostAndPort(strings.TrimSpace(node), port)
		if !ok {
			l.fail(at(block, "nodes").Errorf("must list servers as host:port"))
		}
		s.Nodes = append(s.Nodes, address)
	}
	switch forSentinel := block.Get("master_name", "sentinel_user", "sentinel_password"); {
	case s.Mode != redisdb.Sentinel && forSentinel != nil:
		l.fail(forSentinel.Errorf("needs mode = SENTINEL"))
	case s.Mode == redisdb.Sentinel && s.MasterName == "":
		l.fail(block.Missing("master_name").Suggest("give the name under which the Sentinels monitor the master"))
	case s.Mode == redisdb.Single && len(s.Nodes) > 0:
		l.fail(at(block, "nodes").Errorf("needs mode = SENTINEL or CLUSTER"))
	case s.Mode == redisdb.Cluster && s.DB != 0:
		l.fail(at(block, "mode").Errorf("has only database 0").Suggest("remove the number from redis_url"))
	case s.HasManyServers() && s.Network == "unix":
		l.fail(at(block, "mode").Errorf("needs a redis:// or rediss:// URL"))
	}
}

func (l *loader) secureRedis(s *redisdb.Settings, o redisOptions, block *hocon.Node) {
	config := s.TLSConfig
	if config == nil {
		if node := block.Get("ca_file", "cert_file", "key_file", "key_password", "server_name"); node != nil {
			l.fail(node.Errorf("would have no effect without TLS").Suggest("start redis_url with rediss://"))
		}
		return
	}
	if node := block.Get("ca_file", "server_name"); node != nil && config.InsecureSkipVerify {
		l.fail(node.Errorf("would have no effect with skip_verify").Suggest("remove that from redis_url"))
	}
	if o.ServerName != "" || s.HasManyServers() { // with no name, each server must have the one by which it is reached
		config.ServerName = o.ServerName
	}
	config.RootCAs = l.authorities(storesAt(o.Authorities), "")
	config.Certificates = l.identity(storesAt(o.Certificate, o.Key), "", o.KeyPassword.Reveal())
}
