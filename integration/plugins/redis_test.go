//go:build integration

package plugins

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

// fillRedis stores some keys that start with the sandbox's name, and returns the server's address.
func fillRedis(t *testing.T, s *e2e.Sandbox, commands ...[]any) string {
	options, err := redis.ParseURL(testenv.Redis(t))
	must(t, err)
	client := redis.NewClient(options)
	t.Cleanup(func() { client.Close() })
	for _, command := range commands {
		key := fmt.Sprint(s.Name, ":", command[1])
		command[1] = key
		must(t, client.Do(t.Context(), command...).Err())
		t.Cleanup(func() { client.Del(context.Background(), key) })
	}
	return options.Addr
}

func TestRedisStringsAndHashes(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Embedded(t))
	s.Exec("CREATE TABLE t (id int PRIMARY KEY, whole text, city text, region int, name text)")
	fillRedis(
		t,
		s,
		[]any{"SET", "s:a", `{"at":{"city":"Oslo"}}`},
		[]any{"HSET", "h:a", "region_id", "12"},
		[]any{
			"SET",
			"s:plain",
			"text",
		},
		[]any{"HSET", "h:bad", "region_id", "north"},
		[]any{"SET", "h:string", "x"},
		[]any{"HSET", "h:7", "name", "seven"},
	)
	s.WriteJob(e2e.Job{Source: keyIsNotStored, Transform: fmt.Sprintf(`
		Lookup { redis { url = %q, key = "%s:s:{k}" }, fields = [{ name = whole }, { name = city, from = "at.city" }] }
		Lookup {
			redis { url = %[1]q, key = "%[2]s:h:{k}", data_type = hash }, on_miss = FILTER
			fields = [{ name = region, from = region_id, type = int, default = -1 }, { name = name }]
		}`, testenv.Redis(t), s.Name)})
	s.Produce(keyed(`"a"`, `"nobody"`, `"plain"`, `"bad"`, `"string"`, `7`, `"a\r\nGET x"`))
	s.Run("run").Expect(0)
	e2e.EqualList(t, "the rows", s.Rows("SELECT * FROM t ORDER BY id"), `0|{"at":{"city":"Oslo"}}|Oslo|12|NULL`,
		"5|NULL|NULL|-1|seven")
	expectLetters(t, s, "0 TRANSFORM RULE_ERROR k", "0 TRANSFORM BAD_VALUE region", "0 TRANSFORM RULE_ERROR k")
	e2e.Equal(t, "filtered", s.Status().Filtered, 2)
}

func TestARedisThatIsDownStallsTheJob(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Embedded(t))
	s.Exec(namedTable)
	address := fillRedis(t, s, []any{"SET", 1, "one"}, []any{"SET", 2, "two"})
	proxy := faults.NewProxy(t, address)
	lookUp := func(login string) string {
		return fmt.Sprintf(`Lookup { redis { url = %q, key = "%s:{id}", %s }, fields = [{ name = name }], timeout = 500ms }`,
			strings.Replace(testenv.Redis(t), address, proxy.Address(), 1), s.Name, login)
	}
	s.WriteJob(e2e.Job{Streaming: true, Transform: lookUp("")})
	member := s.StartMember()
	s.Produce(`{"id":1}`)
	awaitRows(t, s, 1)
	proxy.Refuse(true)
	proxy.Silence()
	s.Produce(`{"id":2}`)
	awaitOutage(t, member)
	proxy.Refuse(false)
	awaitRows(t, s, 2)
	member.Stop(syscall.SIGTERM).Expect(0)
	e2e.EqualList(t, "the rows", s.Rows(namedRows), "1|one", "2|two")
	expectLetters(t, s)

	s.WriteJob(e2e.Job{Transform: lookUp("user = nobody, password = not-the-password")})
	expectAbsent(t, s.Run("run").Expect(1, "WRONGPASS").Output(), "not-the-password")
}
