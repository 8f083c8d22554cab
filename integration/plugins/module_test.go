//go:build integration

package plugins

import (
	"path/filepath"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

func TestATransformInAModuleOfItsOwn(t *testing.T) {
	t.Parallel()
	const jobFile = "../../configs/vip-tag/job.conf"
	servers := testenv.SQLServers(t)
	program := filepath.Join(t.TempDir(), "vip-tag")
	goInExample(t, "build", "-o", program)
	goInExample(t, "test", "-vet=off")
	e2e.Run(t, "check", "--offline", jobFile).Expect(2, "VipTag", "unknown transform")

	e2e.On(t, servers, func(t *testing.T, o e2e.Options) {
		s := e2e.New(t, o)
		run := func(command ...string) e2e.Result {
			variables := "mode=BATCH,job=" + s.Name + ",topic=" + s.Name + ",broker=" + s.Kafka + ",user=" + s.User + ",url=" +
				s.URL()
			return e2e.Start(t, e2e.Command{
				Program: program, Args: append(command, jobFile, "-i", variables), Env: []string{"DB_PASSWORD=" + s.Password},
			}).Wait()
		}
		s.Produce(`{"event_id":1,"user_id":"VIP_7"}`, `{"event_id":2,"user_id":"vip_8"}`, `{"event_id":3}`)
		run("run").Expect(0)
		const tags = "SELECT event_id, user_tag FROM user_events ORDER BY 1"
		e2e.EqualList(t, "the rows", s.Rows(tags), "1|VIP", "2|NORMAL")
		expectLetters(t, s, "2 TRANSFORM RULE_ERROR user_id")
		run("dlq", "replay", "--set", "user_id=VIP_9", "--yes").Expect(0)
		e2e.EqualList(t, "the rows after a replay", s.Rows(tags), "1|VIP", "2|NORMAL", "3|VIP")
	})
}
