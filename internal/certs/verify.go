package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"regexp"
)

// IgnoreName makes a configuration check who signed the server's certificate, but not whose it is.
func IgnoreName(config *tls.Config) {
	roots := config.RootCAs
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 {
			return errors.New("the server sent no certificate")
		}
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, intermediate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}

// refusingAlert goes by the text, as crypto/tls does not export the alerts that it receives.
var refusingAlert = regexp.MustCompile(
	`certificate|handshake failure|protocol version|insufficient security|access denied`,
)

// Refused reports whether either side of a TLS handshake turned the other down, which waiting does not cure.
func Refused(err error) bool {
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "remote error" {
		return refusingAlert.MatchString(failure.Err.Error())
	}
	return errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(x509.UnknownAuthorityError)) ||
		errors.As(err, new(tls.RecordHeaderError))
}
