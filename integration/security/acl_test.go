//go:build integration

package security

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// testLeastACLs has the user "least" gain the rights that docs/deploy.md lists, and no others.
func testLeastACLs(t *testing.T, k securedKafka) {
	s := k.sandbox(t, k.saslPlain)
	allow := func(resource *kadm.ACLBuilder, operations ...kadm.ACLOperation) {
		acls := resource.ResourcePatternType(kadm.ACLPatternLiteral).
			Allow("User:least").
			AllowHosts("*").
			Operations(operations...)
		_, err := s.Admin.CreateACLs(t.Context(), acls)
		must(t, err)
		e2e.Eventually(t, "the broker to know the ACLs", func() bool {
			described, err := s.Admin.DescribeACLs(t.Context(), acls)
			known := 0
			for _, result := range described {
				known += len(result.Described)
			}
			return err == nil && known == len(operations)
		})
	}
	s.WriteJob(k.job(strings.Replace(plainUser, "etl", "least", 1) + "'PW';"))
	s.Produce(good, bad)
	expect(t, s.Run("run"), 1, "TOPIC_AUTHORIZATION_FAILED")

	allow(kadm.NewACLs().Topics(s.Name), kadm.OpRead)
	allow(kadm.NewACLs().Groups(s.Group), kadm.OpRead)
	allow(kadm.NewACLs().Topics(s.LetterTopic), kadm.OpWrite, kadm.OpCreate)
	for _, command := range []string{"check", "run", "status"} {
		expect(t, s.Run(command), 0)
	}
	expect(t, s.Run("reset", "--to", "latest", "--yes"), 0)
	e2e.Equal(t, "rows", s.Count("t"), 1)
	e2e.Equal(t, "letters", len(s.Letters()), 1)

	allow(kadm.NewACLs().Topics(s.Name), kadm.OpWrite)
	allow(kadm.NewACLs().Topics(s.LetterTopic), kadm.OpRead)
	allow(kadm.NewACLs().Groups("spillway-redrive-"+s.LetterTopic), kadm.OpRead)
	k.write("one.jsonl", good+"\n")
	expect(t, s.Run("feed", k.path("one.jsonl")), 0)
	expect(t, s.DLQ("redrive", "--yes"), 0)
	e2e.EqualList(t, "the topic's end", s.Ends(s.Name), 4)
}
