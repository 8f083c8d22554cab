package config

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/spillway/spillway/internal/certs"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/kafka/kerberos"
)

const (
	kerberosModule = "com.sun.security.auth.module.Krb5LoginModule"
	kerberosForm   = "write " + kerberosModule + ` required useKeyTab=true keyTab="..." principal="...";`
)

// kerberosLogin is the options of Krb5LoginModule.
type kerberosLogin struct {
	Principal string `key:"principal"`
	UseKeytab bool   `key:"useKeyTab"`
	Keytab    string `key:"keyTab"`
	UseCache  bool   `key:"useTicketCache"`
	Cache     string `key:"ticketCache"`
	Service   string `key:"serviceName"`
	Renew     bool   `key:"renewTGT"`

	// These mean nothing outside Java. People also copy the last two from examples, though Java does not know them.
	Java *hocon.Node `key:"storeKey,doNotPrompt,refreshKrb5Config,debug,isInitiator,client,renewTicket"`
}

// kerberosMechanism reads files, and asks no server. Its mistakes point at sasl.jaas.config, or else at asked.
func (l *loader) kerberosMechanism(o saslOptions, asked *hocon.Node) sasl.Mechanism {
	if o.JAAS == nil {
		l.Fail(asked.Errorf("needs sasl.jaas.config").Suggest(kerberosForm))
		return nil
	}
	var given kerberosLogin
	options := l.jaasOptions(o.JAAS, kerberosModule)
	if options == nil ||
		!l.decodeJAAS(options, &given, "principal, useKeyTab, keyTab, useTicketCache, ticketCache and serviceName") ||
		!l.Succeeds(func() { l.checkKerberosLogin(given, o) }) {
		return nil
	}
	site, err := kerberos.ReadSite(l.ReadFile)
	if err != nil {
		l.Fail(o.JAAS.Errorf("needs krb5.conf: %v", err).Suggest("the environment variable KRB5_CONFIG names the file"))
		return nil
	}
	login := kerberos.Login{Site: site, Service: cmp.Or(given.Service, o.KerberosService)}
	if given.Principal != "" {
		if login.User, err = site.Principal(given.Principal); err != nil {
			l.Fail(o.JAAS.Errorf("cannot be used: %v", err))
			return nil
		}
	}
	if given.UseCache {
		// It is read at each login, and so its renewal need not restart the job.
		if login.Cache, err = site.CacheFile(given.Cache); err != nil {
			l.Fail(o.JAAS.Errorf("cannot be used: %v", err).Suggest("set KRB5CCNAME=FILE:/a/path, for kinit too"))
			return nil
		}
	}
	if given.UseKeytab {
		if login.Keys = l.kerberosKeys(o.JAAS, given.Keytab, login); login.Keys == nil {
			return nil
		}
	}
	return login.Mechanism()
}

func (l *loader) checkKerberosLogin(given kerberosLogin, o saslOptions) {
	switch {
	case given.Keytab != "" && !given.UseKeytab && !given.UseCache:
		l.Fail(o.JAAS.Errorf("has a keyTab, and does not use it").Suggest("add useKeyTab=true"))
	case !given.UseKeytab && !given.UseCache:
		l.Fail(o.JAAS.Errorf("needs useKeyTab=true or useTicketCache=true").Suggest(kerberosForm))
	case given.UseKeytab && (given.Keytab == "" || given.Principal == ""):
		l.Fail(o.JAAS.Errorf("needs a keyTab and a principal").Suggest(kerberosForm))
	case given.Cache != "" && !given.UseCache:
		l.Fail(o.JAAS.Errorf("has a ticketCache, and does not use it").Suggest("add useTicketCache=true"))
	case given.Service == "" && o.KerberosService == "":
		l.Fail(o.JAAS.Errorf("needs sasl.kerberos.service.name").
			Suggest("set it to the brokers' service name, which is usually kafka"))
	case given.Service != "" && o.KerberosService != "" && given.Service != o.KerberosService:
		l.Fail(o.JAAS.Errorf("has a serviceName that differs from sasl.kerberos.service.name").Suggest("keep one"))
	case given.Keytab != "" && !given.UseKeytab:
		l.Warn(o.JAAS.Errorf("has a keyTab that is ignored").Suggest("add useKeyTab=true"))
	case !given.UseKeytab && (given.Renew || o.Kinit != nil):
		l.Warn(o.JAAS.Errorf("has a ticket cache, which Spillway does not renew").
			Suggest("keep it fresh with kinit or krenew, or use a keytab"))
	}
}

func (l *loader) kerberosKeys(jaas *hocon.Node, path string, login kerberos.Login) *kerberos.Keys {
	errorf := func(format string, args ...any) *hocon.Error { return jaas.Errorf("its keyTab "+format, args...) }
	content, ok := certs.Content(l.Report, certs.Setting{Value: path, Errorf: errorf})
	if !ok {
		l.Mistakes[len(l.Mistakes)-1].Suggestion = "give the path of a keytab"
		return nil
	}
	keys, err := login.Site.Keys(content, login.User)
	if err != nil {
		l.Fail(errorf("%v", err))
	}
	return keys
}
