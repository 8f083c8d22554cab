//go:build integration

package security

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

func TestMySQLsPublicKeyIsNotFetchedUnasked(t *testing.T) {
	t.Parallel()
	server := testenv.MySQLFamily(t)[0]
	if server.Name != "mysql" {
		t.Skip("only MySQL encrypts passwords with a public key, and it is not installed")
	}
	for _, plugin := range []string{"caching_sha2_password", "sha256_password"} {
		t.Run(plugin, func(t *testing.T) {
			t.Parallel()
			s := e2e.New(t, e2e.Options{Kafka: e2e.FakeKafka(t), SQL: server, NoRedis: true})
			s.User = s.Name
			s.Password = secret
			s.Exec(keylessTable, "CREATE USER "+s.User, fmt.Sprintf("GRANT ALL ON %s.* TO %s", s.Database.Name, s.User))
			t.Cleanup(func() {
				_, err := s.DB.ExecContext(context.Background(), "DROP USER "+s.User)
				must(t, err)
			})
			// A new password is not in the server's cache, so the next login must send all of it.
			forgetLogin := func() {
				s.Exec(fmt.Sprintf("ALTER USER %s IDENTIFIED WITH %s BY '%s'", s.User, plugin, secret))
			}

			forgetLogin()
			expectRefusal(t, s, e2e.Job{URLParameters: "?useSSL=false"}, "allowPublicKeyRetrieval=true")

			var name, key string
			status := s.DB.QueryRowContext(t.Context(), "SHOW STATUS LIKE 'Caching_sha2_password_rsa_public_key'")
			must(t, status.Scan(&name, &key))
			keyFile := filepath.Join(s.Dir, "public_key.pem")
			must(t, os.WriteFile(keyFile, []byte(key), 0o600))
			for _, parameters := range []string{
				"?allowPublicKeyRetrieval=false",
				"?useSSL=false&allowPublicKeyRetrieval=true",
				"?useSSL=false&serverRSAPublicKeyFile=" + keyFile,
			} {
				forgetLogin()
				s.WriteJob(e2e.Job{URLParameters: parameters})
				expect(t, s.Run("check"), 0)
			}
		})
	}
}
