//go:build integration

package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestNotificationsAreListed(t *testing.T) {
	t.Parallel()
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	_, api := runShop(t,
		withTokens+fmt.Sprintf("\nerror_handler.alerts = [{ records = 20 }], notify.webhook.url = \"%s/hush\"", receiver.URL))
	type page struct {
		Next          string
		Notifications []struct {
			Table      string
			Causes     []struct{ Code string }
			Deliveries []struct{ Error string }
		}
	}
	e2e.Eventually(t, "two alerts, and a failed delivery", func() bool {
		all := decode[page](api.get("/notifications"), http.StatusOK).Notifications
		return len(all) == 2 && len(all[0].Causes) > 0 && all[1].Deliveries[0].Error != ""
	})
	first := decode[page](api.get("/notifications?limit=1"), http.StatusOK)
	second := decode[page](api.get("/notifications?limit=1&cursor="+first.Next), http.StatusOK)
	if first.Notifications[0].Table == second.Notifications[0].Table || second.Next != "" {
		t.Errorf("got the pages %+v and %+v, want a table on each and no more", first, second)
	}
	api.get("/notifications?cursor=%00").expect(http.StatusBadRequest, "cursor")
	api.page("/jobs/shop/notifications").
		expect(http.StatusOK, "Table payments has reached", "FOREIGN_KEY", "webhook: pending", "HTTP 404")
}
