package e2e

import (
	"encoding/json"
	"strings"
	"testing"
)

// ExpectAgreement runs "verify --json", which must find nothing. It must also have checked at least so many rows of
// each table, so that it cannot pass by checking none.
func ExpectAgreement(t testing.TB, jobFile string, rows map[string]int) {
	t.Helper()
	result := Run(t, "verify", jobFile, "--json")
	lines := strings.Split(strings.TrimSpace(result.Stdout), "\n")
	findings := lines[:len(lines)-1]
	last := lines[len(lines)-1]
	var summary struct {
		Checked, Missing, Different, Extra, Unknown, Unchecked int
		Tables                                                 []struct {
			Table   string
			Checked int
		}
	}
	if err := json.Unmarshal([]byte(last), &summary); err != nil {
		t.Errorf("verify has exit %d and no summary: %v\n%s", result.Exit, err, tail(result.Output()))
		return
	}
	isClean := result.Exit == 0 && len(findings) == 0 && summary.Missing+summary.Different+summary.Extra == 0
	if !isClean {
		t.Errorf("verify has exit %d and %d findings", result.Exit, len(findings))
	}
	const examples = 20
	for _, finding := range findings[:min(len(findings), examples)] {
		t.Logf("%.1000s", finding)
	}
	checked := map[string]int{}
	for _, table := range summary.Tables {
		checked[table.Table] = table.Checked
	}
	for table, want := range rows {
		if checked[table] < want {
			isClean = false
			t.Errorf("verify has checked %d rows of %s, want at least %d", checked[table], table, want)
		}
	}
	if !isClean {
		t.Log("its summary:", last)
	}
	t.Logf("verify has checked %d rows; %d are unknown, and %d unchecked",
		summary.Checked, summary.Unknown, summary.Unchecked)
}
