package mysql

import (
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"strings"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/spillway/spillway/internal/retry"
)

// Without TLS the driver encrypts the password with a key that it fetches from the server, which anyone on the
// way can replace. It has no switch against that, but it fetches nothing if it has a key. So it is given
// one that can encrypt nothing, and the login fails before the password is sent.
const unusableKeyName = "spillway-unusable"

var errNoServerKey = errors.New(
	"the server asks for the whole password, and the connection has no TLS to protect it; add sslMode=REQUIRED or " +
		"serverRSAPublicKeyFile to the URL; on a trusted network, you can add allowPublicKeyRetrieval=true instead",
)

// serverKeyName registers the server's public key with the driver. With an empty name the driver fetches the key.
func (d Driver) serverKeyName() string {
	switch {
	case d.ServerKey != nil:
		name := fmt.Sprintf("spillway-%x", sha256.Sum256(x509.MarshalPKCS1PublicKey(d.ServerKey)))
		gomysql.RegisterServerPubKey(name, d.ServerKey)
		return name
	case d.FetchServerKey:
		return ""
	default:
		gomysql.RegisterServerPubKey(unusableKeyName, &rsa.PublicKey{N: new(big.Int)})
		return unusableKeyName
	}
}

// explainMissingKey goes by the error's text, as the driver has no type for it.
func explainMissingKey(settings *gomysql.Config, err error) error {
	if err != nil && settings.ServerPubKey == unusableKeyName &&
		strings.Contains(err.Error(), "failed to encrypt password") {
		return retry.Permanent(errNoServerKey)
	}
	return err
}
