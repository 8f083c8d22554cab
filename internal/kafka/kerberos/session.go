package kerberos

import (
	"errors"
	"fmt"

	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/spillway/spillway/internal/retry"
)

// session is the exchange of RFC 4752. The client sends its ticket, the broker offers security layers under the
// ticket's key, and the client chooses none, as Kafka leaves that to TLS.
type session struct{ key types.EncryptionKey }

const noSecurityLayer = 1

func (s *Site) startSession(t ticket) (sasl.Session, []byte, error) {
	flags := []int{gssapi.ContextFlagInteg, gssapi.ContextFlagConf}
	token, err := spnego.NewKRB5TokenAPREQ(s.clientOf(t.owner), t.sealed, t.key, flags, nil)
	if err != nil {
		return nil, nil, err
	}
	first, err := token.Marshal()
	return session{t.key}, first, err
}

func (s session) Challenge(challenge []byte) (done bool, answer []byte, err error) {
	var offer gssapi.WrapToken
	if err := offer.Unmarshal(challenge, true); err != nil {
		return false, nil, retry.Permanent(fmt.Errorf("the broker's answer to a Kerberos ticket cannot be read: %w", err))
	}
	if genuine, _ := offer.Verify(s.key, keyusage.GSSAPI_ACCEPTOR_SEAL); !genuine {
		return false, nil, retry.Permanent(errors.New("the broker has not shown that it has its Kerberos key"))
	}
	choice, err := gssapi.NewInitiatorWrapToken([]byte{noSecurityLayer, 0, 0, 0}, s.key)
	if err != nil {
		return false, nil, err
	}
	answer, err = choice.Marshal()
	return true, answer, err
}
