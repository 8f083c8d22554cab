//go:build integration

package security

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

const iamUser = "iam etl"

// rds stands in for the login of RDS, in front of a real server that takes its own user with no password.
type rds struct {
	// name is the host:port that a token must be for.
	name     atomic.Pointer[string]
	realUser string
	// secure is nil for a server without TLS.
	secure *tls.Config
	// lastToken is nil until a client has sent a password.
	lastToken atomic.Pointer[string]
}

func startRDS(t *testing.T, s *e2e.Sandbox, behind, realUser string, secure *tls.Config) (r *rds, address string) {
	r = &rds{realUser: realUser, secure: secure}
	admit := r.admitToMySQL
	if s.Server.IsPostgres() {
		admit = r.admitToPostgres
	}
	address = gate(t, "127.0.0.1:0", behind, admit)
	r.name.Store(&address)
	return r, address
}

func (r *rds) check(user, token string) error {
	r.lastToken.Store(&token)
	signed, err := url.Parse("https://" + token)
	if err != nil || signed.Host != *r.name.Load() || user != iamUser || signed.Query().Get("DBUser") != user {
		return errors.New("the token is for another server or user")
	}
	return checkPresigned("rds-db", "connect", signed.Host, signed.Query())
}

func (r *rds) admitToPostgres(plain, server net.Conn) net.Conn {
	first, _ := pgproto3.NewBackend(plain, plain).ReceiveStartupMessage()
	if _, asksForTLS := first.(*pgproto3.SSLRequest); !asksForTLS || r.secure == nil {
		_, _ = plain.Write([]byte("N"))
		return nil
	}
	_, _ = plain.Write([]byte("S")) // Any failure shows at the next read.
	client := tls.Server(plain, r.secure)
	backend := pgproto3.NewBackend(client, client)
	second, _ := backend.ReceiveStartupMessage()
	startup, ok := second.(*pgproto3.StartupMessage)
	if !ok {
		return nil
	}
	backend.Send(&pgproto3.AuthenticationCleartextPassword{})
	_ = errors.Join(backend.Flush(), backend.SetAuthType(pgproto3.AuthTypeCleartextPassword))
	third, _ := backend.Receive()
	password, ok := third.(*pgproto3.PasswordMessage)
	if !ok {
		return nil
	}
	if err := r.check(startup.Parameters["user"], password.Password); err != nil {
		backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "28P01", Message: err.Error()})
		_ = backend.Flush()
		return nil
	}
	startup.Parameters["user"] = r.realUser
	message, _ := startup.Encode(nil)
	_, _ = server.Write(message)
	return client
}

// readPacket returns nil after an error.
func readPacket(from io.Reader) []byte {
	var header uint32
	if binary.Read(from, binary.LittleEndian, &header) != nil {
		return nil
	}
	payload := make([]byte, header&0xffffff)
	if _, err := io.ReadFull(from, payload); err != nil {
		return nil
	}
	return payload
}

// writePacket leaves an error to the next read.
func writePacket(to io.Writer, sequence uint32, payload []byte) {
	_, _ = to.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(payload))|sequence<<24), payload...))
}

func (r *rds) admitToMySQL(plain, server net.Conn) net.Conn {
	const tlsFlag, fixedPart = 0x08, 32
	greeting := readPacket(server)
	if greeting == nil {
		return nil
	}
	// The second byte of the capabilities follows the version, the connection's id and a part of the challenge.
	flags := &greeting[bytes.IndexByte(greeting, 0)+15]
	*flags &^= tlsFlag
	if r.secure != nil {
		*flags |= tlsFlag
	}
	writePacket(plain, 0, greeting)
	client, sequence := plain, uint32(2)
	login := readPacket(plain)
	if len(login) == fixedPart {
		client, sequence = tls.Server(plain, r.secure), 3
		login = readPacket(client)
	}
	if len(login) <= fixedPart {
		return nil
	}
	user, rest, _ := bytes.Cut(login[fixedPart:], []byte{0})
	writePacket(client, sequence, []byte("\xfemysql_clear_password\x00"))
	token := readPacket(client)
	if token == nil {
		return nil
	}
	if err := r.check(string(user), strings.TrimSuffix(string(token), "\x00")); err != nil {
		writePacket(client, sequence+2, []byte("\xff\x15\x04#28000Access denied: "+err.Error()))
		return nil
	}
	login[1] &^= tlsFlag
	writePacket(server, 1, slices.Concat(login[:fixedPart], []byte(r.realUser+"\x00\x00"), rest[1+rest[0]:]))
	answer := readPacket(server)
	if len(answer) > 0 && answer[0] == 0xfe { // The server asks for another form of the empty password.
		writePacket(server, 3, nil)
		answer = readPacket(server)
	}
	writePacket(client, sequence+2, answer)
	return client
}

// testRDS takes a private server, whose administrator has no password.
func testRDS(t *testing.T, p pki, server testenv.Server) {
	a := startAccount(t, p)
	secure := &tls.Config{Certificates: []tls.Certificate{p.pair("server")}}
	verified := p.fill("?sslMode=VERIFY_IDENTITY&serverSslCert=@ca.crt&")
	if server.IsPostgres() {
		verified = p.fill("?sslmode=verify-full&sslrootcert=@ca.crt&")
	}
	iam := e2e.Job{URLParameters: verified + "wrapperPlugins=iam"}
	var realAddress, realUser string
	setUp := func(t *testing.T, secure *tls.Config) (s *e2e.Sandbox, r *rds) {
		s = e2e.New(t, e2e.Options{Kafka: e2e.FakeKafka(t), SQL: server, NoRedis: true})
		s.Exec(keylessTable)
		realAddress, realUser = s.Address, s.User
		r, s.Address = startRDS(t, s, realAddress, realUser, secure)
		s.User = iamUser
		return s, r
	}

	t.Run("the wrapper's parameters, under another name", func(t *testing.T) {
		s, r := setUp(t, secure)
		r.name.Store(new("shop.abc." + region + ".rds.amazonaws.com:1234"))
		// iamHost is only signed. What is dialled is the stand-in.
		parameters := iam.URLParameters + "&awsProfile=etl&iamDefaultPort=1234&iamHost=shop.abc." + region +
			".rds.amazonaws.com"
		expectRun(t, s, e2e.Job{URLParameters: parameters}, a.env(roleOnly, "AWS_REGION=")...)
	})
	t.Run("MariaDB's parameters", func(t *testing.T) {
		s, _ := setUp(t, secure)
		parameters := verified + "credentialType=AWS-IAM&region=" + region + "&accessKeyId=" + userKey + "&secretKey=" +
			secretKey
		expectRun(t, s, e2e.Job{URLParameters: parameters}, a.env("", "AWS_REGION=")...)
	})
	t.Run("refusals", func(t *testing.T) {
		s, _ := setUp(t, secure)
		expectRefusal(t, s, iam, "the signature does not match", a.env(userKey, "AWS_SECRET_ACCESS_KEY="+secret)...)
		expectRefusal(t, s, iam, "there are no credentials", a.env("")...)
		expect(t, runWith(t, s, a.env(""), "check", "--offline"), 0)
	})
	t.Run("a server without TLS gets no token", func(t *testing.T) {
		s, r := setUp(t, nil)
		expectRefusal(t, s, iam, "TLS", a.env(userKey)...)
		e2e.Equal(t, "the token", r.lastToken.Load(), nil)
	})
	t.Run("a token for each host and each connection", func(t *testing.T) {
		s, first := setUp(t, secure)
		second, secondAddress := startRDS(t, s, realAddress, realUser, secure)
		proxies := []*faults.Proxy{faults.NewProxy(t, s.Address), faults.NewProxy(t, secondAddress)}
		first.name.Store(new(proxies[0].Address()))
		second.name.Store(new(proxies[1].Address()))
		s.Address = proxies[0].Address() + "," + proxies[1].Address()
		s.WriteJob(e2e.Job{URLParameters: iam.URLParameters, Streaming: true})
		member := s.StartMember(a.env(roleKey, "AWS_SESSION_TOKEN="+sessionToken)...)
		s.Produce(good)
		e2e.Eventually(t, "a row", func() bool { return s.Count("t") == 1 })

		earlier := *first.lastToken.Load()
		e2e.Eventually(t, "a later token", func() bool {
			proxies[0].Cut()
			return *first.lastToken.Load() != earlier
		})
		proxies[0].Refuse(true)
		proxies[0].Cut()
		s.Produce(good)
		e2e.Eventually(t, "a row by way of the second host", func() bool { return s.Count("t") == 2 })
		expect(t, member.Stop(syscall.SIGTERM), 0)
	})
}
