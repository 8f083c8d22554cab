package redisdb

import (
	"cmp"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/spillway/spillway/internal/certs"
	"github.com/spillway/spillway/internal/hocon"

	"github.com/spillway/spillway/internal/secret"
)

// blockOptions are what a Redis URL cannot say, or is better without.
type blockOptions struct {
	Mode     Mode        `key:"mode" enum:"SINGLE,SENTINEL,CLUSTER" default:"SINGLE"`
	Nodes    []string    `key:"nodes"`
	User     string      `key:"user,username"`
	Password secret.Text `key:"password"`

	MasterName       string      `key:"master_name"`
	SentinelUser     string      `key:"sentinel_user"`
	SentinelPassword secret.Text `key:"sentinel_password"`

	Authorities *hocon.Node `key:"ca_file"`
	Certificate *hocon.Node `key:"cert_file"`
	Key         *hocon.Node `key:"key_file"`
	KeyPassword secret.Text `key:"key_password"`
	ServerName  string      `key:"server_name"`
}

// Read reads a URL and the block that goes with it, which may be nil. It returns nil if there is no URL.
func Read(r *hocon.Report, urlAt *hocon.Node, url secret.Text, block *hocon.Node) *Settings {
	if url == "" {
		if block != nil {
			r.Fail(
				block.Errorf("needs redis_url beside it").Suggest("give the address of the server, a Sentinel or a node there"),
			)
		}
		return nil
	}
	var o blockOptions
	fromURL := parseURL(r, urlAt, url.Reveal())
	if !r.Decode(block, &o, r.Fail) {
		return nil
	}
	return combine(r, fromURL, o, block)
}

func combine(r *hocon.Report, fromURL *redis.Options, o blockOptions, block *hocon.Node) *Settings {
	if fromURL == nil {
		return nil
	}
	s := &Settings{
		Options: *fromURL, Mode: o.Mode,
		MasterName: o.MasterName, SentinelUser: o.SentinelUser, SentinelPassword: o.SentinelPassword.Reveal(),
	}
	s.Username = cmp.Or(o.User, s.Username)
	s.Password = cmp.Or(o.Password.Reveal(), s.Password)
	if o.User != "" && s.Password == "" { // the client would go on as the default user
		r.Fail(hocon.At(block, "user", "username").Errorf("needs a password"))
	}
	readServers(r, s, o, block)
	readTLS(r, s, o, block)
	return s
}

// parseURL does not pass on the parser's error, which quotes the URL.
func parseURL(r *hocon.Report, node *hocon.Node, url string) *redis.Options {
	if !r.IsFilledIn(node, url) {
		return nil
	}
	options, err := redis.ParseURL(strings.TrimSpace(url))
	// An unescaped # in a password would silently end the URL.
	if err != nil || strings.Contains(url, "#") {
		r.Fail(node.Errorf("is not a Redis URL").
			Suggest("write redis://[[user]:password@]host:6379/0, with the password's symbols escaped, as %%40 for @"))
		return nil
	}
	return options
}

func readServers(r *hocon.Report, s *Settings, o blockOptions, block *hocon.Node) {
	port := 6379
	if s.Mode == Sentinel {
		port = 26379
	}
	for _, node := range o.Nodes {
		address, ok := hocon.HostAndPort(strings.TrimSpace(node), port)
		if !ok {
			r.Fail(hocon.At(block, "nodes").Errorf("must list servers as host:port"))
		}
		s.Nodes = append(s.Nodes, address)
	}
	switch forSentinel := block.Get("master_name", "sentinel_user", "sentinel_password"); {
	case s.Mode != Sentinel && forSentinel != nil:
		r.Fail(forSentinel.Errorf("needs mode = SENTINEL"))
	case s.Mode == Sentinel && s.MasterName == "":
		r.Fail(block.Missing("master_name").Suggest("give the name under which the Sentinels monitor the master"))
	case s.Mode == Single && len(s.Nodes) > 0:
		r.Fail(hocon.At(block, "nodes").Errorf("needs mode = SENTINEL or CLUSTER"))
	case s.Mode == Cluster && s.DB != 0:
		r.Fail(hocon.At(block, "mode").Errorf("has only database 0").Suggest("remove the number from redis_url"))
	case s.HasManyServers() && s.Network == "unix":
		r.Fail(hocon.At(block, "mode").Errorf("needs a redis:// or rediss:// URL"))
	}
}

func readTLS(r *hocon.Report, s *Settings, o blockOptions, block *hocon.Node) {
	config := s.TLSConfig
	if config == nil {
		if node := block.Get("ca_file", "cert_file", "key_file", "key_password", "server_name"); node != nil {
			r.Fail(node.Errorf("would have no effect without TLS").Suggest("start redis_url with rediss://"))
		}
		return
	}
	if node := block.Get("ca_file", "server_name"); node != nil && config.InsecureSkipVerify {
		r.Fail(node.Errorf("would have no effect with skip_verify").Suggest("remove that from redis_url"))
	}
	if o.ServerName != "" || s.HasManyServers() { // with no name, each server must have the one by which it is reached
		config.ServerName = o.ServerName
	}
	config.RootCAs = certs.ReadAuthorities(r, certs.SettingsAt(o.Authorities), "")
	config.Certificates = certs.ReadIdentity(r, certs.SettingsAt(o.Certificate, o.Key), "", o.KeyPassword.Reveal())
}

// ReadBlock reads a transform's block that has a url, the keys of budget.redis, and those of own.
func ReadBlock(block *hocon.Node, own any) (*Settings, error) {
	var options struct {
		blockOptions
		URL secret.Text `key:"url" required:"true" help:"such as \"redis://localhost:6379/0\""`
	}
	r := block.NewReport()
	if !r.DecodeAll(block, &options, own) {
		return nil, r.Err()
	}
	settings := combine(r, parseURL(r, hocon.At(block, "url"), options.URL.Reveal()), options.blockOptions, block)
	return settings, r.Err()
}
