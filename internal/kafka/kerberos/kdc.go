package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/krberror"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/spillway/spillway/internal/retry"
)

// ticket shows a service who its owner is.
type ticket struct {
	owner  Principal
	sealed messages.Ticket
	key    types.EncryptionKey
	ends   time.Time
}

func ticketIn(reply messages.KDCRepFields, owner Principal) ticket {
	return ticket{
		owner:  owner,
		sealed: reply.Ticket,
		key:    reply.DecryptedEncPart.Key,
		ends:   reply.DecryptedEncPart.EndTime,
	}
}

func grantingService(realm string) types.PrincipalName {
	return types.PrincipalName{NameType: nametype.KRB_NT_SRV_INST, NameString: []string{"krbtgt", realm}}
}

// logIn gets a ticket-granting ticket. The library's own Login would start a goroutine that nothing here could end,
// and its clients are not safe to share.
func (s *Site) logIn(user Principal, keys *Keys) (ticket, error) {
	library := *s.library
	library.LibDefaults.DefaultTktEnctypeIDs = keys.ciphers
	// Active Directory does not answer the question about FAST as the library expects.
	kdc := client.NewWithKeytab(user.Name, user.Realm, keys.table, &library, client.DisablePAFXFAST(true))
	request, err := messages.NewASReqForTGT(user.Realm, &library, kdc.Credentials.CName())
	if err != nil {
		return ticket{}, err
	}
	reply, err := kdc.ASExchange(user.Realm, request, 0)
	if err != nil {
		return ticket{}, explain(err, user, grantingService(user.Realm), user.Realm)
	}
	return ticketIn(reply.KDCRepFields, user), nil
}

// serviceTicket gets a ticket for a service on a host, by way of the host's realm if that is not the user's.
func (s *Site) serviceTicket(granting ticket, service, host string) (ticket, error) {
	realm := cmp.Or(s.realmOf(host), granting.owner.Realm)
	if realm != granting.owner.Realm {
		var err error
		granting, err = s.exchange(granting, granting.owner.Realm, grantingService(realm))
		if err != nil {
			return ticket{}, err
		}
	}
	return s.exchange(granting, realm, types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, service+"/"+host))
}

func (s *Site) exchange(granting ticket, realm string, service types.PrincipalName) (ticket, error) {
	if err := s.checkRealm(realm); err != nil {
		return ticket{}, retry.Permanent(err)
	}
	kdc := s.clientOf(granting.owner)
	defer kdc.Destroy() // A referral starts a goroutine.
	_, reply, err := kdc.TGSREQGenerateAndExchange(service, realm, granting.sealed, granting.key, false)
	if err != nil {
		return ticket{}, explain(err, granting.owner, service, realm)
	}
	return ticketIn(reply.KDCRepFields, granting.owner), nil
}

// clientOf returns a client of the library that knows a name and no secret.
func (s *Site) clientOf(user Principal) *client.Client {
	return client.NewWithPassword(user.Name, user.Realm, "", s.library)
}

// The library passes on a KDC's code only as text.
var kdcCode = regexp.MustCompile(`KRB Error: \((\d+)\) (\w+)`)

// explain rewords an error of the library, and marks it as permanent unless waiting may cure it.
func explain(err error, user Principal, service types.PrincipalName, realm string) error {
	failure, _ := errors.AsType[krberror.Krberror](err)
	const wrongKey = "the keytab's key of %s is not the one that the KDC has; get a new keytab"
	const skew = "this machine's clock and that of the KDC of %s are too far apart"
	match := kdcCode.FindStringSubmatch(err.Error())
	switch {
	case match != nil:
	case failure.RootCause == krberror.NetworkingError:
		return fmt.Errorf("no KDC of %s answers: %s", realm, lastCause(err))
	case failure.RootCause == krberror.DecryptingError:
		return retry.Permanent(fmt.Errorf(wrongKey, user))
	case strings.Contains(err.Error(), "clock skew"):
		return retry.Permanent(fmt.Errorf(skew, realm))
	default:
		return fmt.Errorf("the answer of the KDC of %s cannot be used: %w", realm, err)
	}

	code, _ := strconv.ParseInt(match[1], 10, 32)
	cause := fmt.Sprintf("the KDC of %s refuses %s", realm, user)
	switch int32(code) {
	case errorcode.KDC_ERR_SVC_UNAVAILABLE, errorcode.KRB_ERR_GENERIC, errorcode.KRB_AP_ERR_TKT_EXPIRED,
		errorcode.KRB_AP_ERR_TKT_NYV, errorcode.KDC_ERR_NEVER_VALID:
		return fmt.Errorf("the KDC of %s gives no ticket now (%s)", realm, match[2])
	case errorcode.KDC_ERR_C_PRINCIPAL_UNKNOWN:
		cause = fmt.Sprintf("the KDC does not know %s", user)
	case errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN:
		cause = fmt.Sprintf("the KDC does not know %s@%s; check sasl.kerberos.service.name, the broker's name, "+
			"and domain_realm in krb5.conf", service.PrincipalNameString(), realm)
	case errorcode.KDC_ERR_PREAUTH_FAILED:
		cause = fmt.Sprintf(wrongKey, user)
	case errorcode.KDC_ERR_CLIENT_REVOKED, errorcode.KDC_ERR_NAME_EXP, errorcode.KDC_ERR_KEY_EXPIRED:
		cause = fmt.Sprintf("%s is locked or has expired", user)
	case errorcode.KDC_ERR_ETYPE_NOSUPP:
		cause = fmt.Sprintf("the KDC has no AES key of %s or of %s", user, service.PrincipalNameString())
	case errorcode.KDC_ERR_WRONG_REALM:
		cause = fmt.Sprintf("the KDC that krb5.conf names does not serve %s", realm)
	case errorcode.KRB_AP_ERR_SKEW:
		cause = fmt.Sprintf(skew, realm)
	}
	return retry.Permanent(fmt.Errorf("%s (%s)", cause, match[2]))
}

// lastCause leaves out the library's many prefixes, and its try by UDP if one by TCP has followed.
func lastCause(err error) string {
	parts := strings.Split(err.Error(), "error sending to a KDC: ")
	return strings.NewReplacer("error setting dial timeout on connection to ", "", "error sneding to ", "").
		Replace(strings.TrimSuffix(parts[len(parts)-1], ")"))
}
