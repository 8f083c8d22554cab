package console

import (
	"net/http"
	"regexp"

	"github.com/spillway/spillway/internal/notify"
)

var notificationCursor = regexp.MustCompile(`^[\w-]{0,32}$`)

func readNotifications(r *request, cursor string, size int) (*notify.Page, error) {
	if !notificationCursor.MatchString(cursor) {
		return nil, failf(http.StatusBadRequest, "The cursor is not one that a page has given.")
	}
	return notify.List(r.Context(), r.job.Notifications(), cursor, size)
}

func listNotifications(r *request) (*notify.Page, error) {
	query, err := readQuery(r, "cursor", "limit")
	if err != nil {
		return nil, err
	}
	size, err := pageSize(query)
	if err != nil {
		return nil, err
	}
	return readNotifications(r, query.Get("cursor"), size)
}

type notificationsView struct {
	frame
	Entries     []notify.Entry
	HasChannels bool
	Pager       pager
}

func (c *Console) notificationsPage(w http.ResponseWriter, r *request) error {
	here := newPlace(r.job.Path()+"/notifications", r.URL.Query())
	page, err := readNotifications(r, here.Get("cursor"), defaultPageSize)
	if err != nil {
		return err
	}
	return render(w, r, http.StatusOK, "notifications", notificationsView{
		frame: c.frame(r, "Notifications").inTab("notifications"), Entries: page.Notifications,
		HasChannels: len(notify.Channels(r.job.Notifications())) > 0, Pager: here.pager(page.Next),
	})
}
