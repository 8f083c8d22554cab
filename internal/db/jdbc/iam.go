package jdbc

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/awsiam"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/secret"

	"github.com/spillway/spillway/internal/db"
)

var (
	// iamParameters are those of AWS's JDBC wrapper, and then those of MariaDB's driver.
	iamParameters = strings.Fields(`iamRegion iamHost iamDefaultPort iamExpiration awsProfile
		region accessKeyId secretKey`)

	// idlePlugins of the wrapper watch connections and follow a failover, which Spillway does in its own way.
	idlePlugins = strings.Fields(`failover failover2 efm efm2 auroraConnectionTracker auroraStaleDns initialConnection`)
)

// iamTokens signs for the address that is dialled, unless the URL gives the server's own name or port.
type iamTokens struct {
	signer     *awsiam.Signer
	host, port string
}

func (t iamTokens) Token(ctx context.Context, address, user string) (secret.Text, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", err
	}
	return t.signer.DatabaseToken(ctx, net.JoinHostPort(cmp.Or(t.host, host), cmp.Or(t.port, port)), user)
}

// readIAM sets a database's Tokens if the parameters ask for RDS IAM, and returns the other parameters.
func (u *URL) readIAM(database *db.Settings, parameters []Parameter) []Parameter {
	switches, parameters := take(parameters, "wrapperPlugins", "credentialType")
	if byPlugin, byType := u.hasIAMPlugin(switches), u.hasIAMType(switches); !byPlugin && !byType {
		return parameters
	}
	given, parameters := take(parameters, iamParameters...)
	identity := awsiam.Identity{
		Profile:   given["awsProfile"].Value,
		AccessKey: given["accessKeyId"].Value,
		SecretKey: secret.Text(given["secretKey"].Value),
		Region:    given.First("iamRegion", "region").Value,
	}
	tokens := iamTokens{
		signer: awsiam.NewSigner(identity),
		host:   given["iamHost"].Value,
		port:   given["iamDefaultPort"].Value,
	}
	port, _ := strconv.ParseUint(tokens.port, 10, 16)
	switch {
	case (identity.AccessKey == "") != (identity.SecretKey == ""):
		u.Fail(u.Node.Errorf("needs both accessKeyId and secretKey, or neither"))
	case identity.AccessKey != "" && identity.Profile != "":
		u.Fail(given["awsProfile"].Errorf("cannot be used together with accessKeyId").Suggest("keep one"))
	case identity.Region != given.First("region", "iamRegion").Value:
		u.Fail(given["region"].Errorf("differs from iamRegion").Suggest("keep one"))
	case tokens.host != "" && len(database.Hosts()) > 1:
		u.Fail(
			given["iamHost"].Errorf("names one server, and the URL has several").Suggest("list their own names in the URL"),
		)
	case tokens.port != "" && (port == 0 || strconv.FormatUint(port, 10) != tokens.port):
		u.Fail(given["iamDefaultPort"].Errorf("must be a port"))
	}
	database.Tokens = tokens
	return parameters
}

// take separates the parameters of some names from the rest.
func take(parameters []Parameter, names ...string) (taken Parameters, rest []Parameter) {
	taken = Parameters{}
	for _, p := range parameters {
		if name, ok := hocon.Choose(p.Name, names); ok {
			taken[name] = p
		} else {
			rest = append(rest, p)
		}
	}
	return taken, rest
}

func (u *URL) hasIAMPlugin(switches Parameters) (found bool) {
	p := switches["wrapperPlugins"]
	for plugin := range strings.FieldsSeq(strings.ReplaceAll(p.Value, ",", " ")) {
		switch {
		case strings.EqualFold(plugin, "iam"):
			found = true
		case slices.Contains(idlePlugins, plugin):
			u.Warn(p.Errorf("has %s, which is ignored", plugin).Suggest("to follow a failover, list the hosts in the URL"))
		default:
			u.Fail(hocon.NotSupported(p.Node, "in wrapperPlugins, "+hocon.SafeName(plugin)).Suggest("only iam is built in"))
		}
	}
	return found
}

func (u *URL) hasIAMType(switches Parameters) bool {
	p, given := switches["credentialType"]
	if given && !strings.EqualFold(p.Value, "AWS-IAM") {
		u.Fail(hocon.NotSupported(p.Node, "this credentialType").Suggest("only AWS-IAM is built in"))
		return false
	}
	return given
}

// CheckTokens fails if a login by tokens cannot work, or would show them. The server gets a token as it is, and whoever
// reads one can log in for 15 minutes.
func (u *URL) CheckTokens(database db.Settings) {
	verify := "add sslMode=VERIFY_IDENTITY&serverSslCert=FILE, with the file of RDS's authorities"
	if strings.HasPrefix(u.Scheme, "postgres") {
		verify = "add sslmode=verify-full&sslrootcert=FILE, with the file of RDS's authorities"
	}
	switch {
	case database.Tokens == nil:
	case database.TLS == nil || database.TLSOptional:
		u.Fail(u.Node.Errorf("logs in with IAM, and does not require TLS").Suggest("%s", verify))
	case database.User == "":
		u.Fail(u.Node.Errorf("logs in with IAM, and has no user").Suggest("add user = ..."))
	case database.Password != "":
		u.Fail(u.Node.Errorf("logs in with IAM, and has a password too").Suggest("keep one"))
	case database.TLS.InsecureSkipVerify && database.TLS.VerifyConnection == nil:
		u.Warn(u.Node.Errorf("gives its IAM token to a server that is not verified").Suggest("%s", verify))
	}
}
