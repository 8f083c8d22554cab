package kerberos

import (
	"fmt"
	"os"
	"time"

	"github.com/jcmturner/gokrb5/v8/credentials"
)

// readCache returns the ticket-granting ticket in a file of kinit's. The zero principal stands for any.
func readCache(file string, want Principal) (ticket, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return ticket{}, fmt.Errorf("the ticket cache cannot be read; run kinit: %w", err)
	}
	var cache credentials.CCache
	if !parses(cache.Unmarshal, content) {
		return ticket{}, fmt.Errorf("%s is not a ticket cache, or is cut short; run kinit", file)
	}
	owner := Principal{Name: cache.GetClientPrincipalName().PrincipalNameString(), Realm: cache.GetClientRealm()}
	if want != (Principal{}) && want != owner {
		return ticket{}, fmt.Errorf("the ticket cache %s is that of %s, and not of %s", file, owner, want)
	}
	entry, found := cache.GetEntry(grantingService(owner.Realm))
	granting := ticket{owner: owner}
	if !found || !parses(granting.sealed.Unmarshal, entry.Ticket) {
		return ticket{}, fmt.Errorf("the ticket cache %s has no ticket-granting ticket; run kinit", file)
	}
	if !time.Now().Before(entry.EndTime) {
		return ticket{}, fmt.Errorf("the ticket of %s in %s has expired; run kinit", owner, file)
	}
	granting.key = entry.Key
	granting.ends = entry.EndTime
	return granting, nil
}
