package lookup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/row"
)

// longestPause is the most that a Retry-After is heeded for.
const longestPause = time.Minute

var (
	headerName  = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
	headerValue = regexp.MustCompile(`^[ -~]*$`)
)

type httpService struct {
	Settings
	address address
	header  http.Header
	client  *http.Client
	slots   *semaphore.Weighted
	// pausedUntil is in Unix nanoseconds.
	pausedUntil atomic.Int64
}

// NewHTTP reads an http block.
func NewHTTP(block *hocon.Node, settings Settings) (Service, error) {
	var options struct {
		URL     secret.Text `key:"url" required:"true" help:"such as \"https://users.example.com/v1/{user_id}\""`
		Headers []struct {
			Name  string
			Value secret.Text
		} `key:"headers" entries:"true"`
	}
	unknown, err := hocon.Decode(block, &options)
	if err != nil {
		return nil, err
	} else if len(unknown) > 0 {
		return nil, hocon.Errors(unknown)
	}
	s := &httpService{
		Settings: settings, slots: semaphore.NewWeighted(int64(settings.Concurrency)),
		header: http.Header{"Accept": {"application/json"}, "User-Agent": {"spillway"}},
	}
	s.address, err = parseAddress(options.URL.Reveal())
	if err != nil {
		return nil, block.Locate("url").Errorf("%v", err)
	}
	for _, header := range options.Headers {
		switch value := header.Value.Reveal(); {
		case !headerName.MatchString(header.Name) || !headerValue.MatchString(value):
			return nil, block.Locate("headers").Errorf("has a name or a value that HTTP cannot carry")
		case hocon.HasVariable(value):
			return nil, block.Locate("headers").Errorf("has a ${variable} that is not set")
		default:
			s.header.Set(header.Name, value)
		}
	}
	s.client = &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: settings.Concurrency,
			IdleConnTimeout:     time.Minute,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: settings.Timeout, PingTimeout: settings.Timeout},
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return s, nil
}

func (s *httpService) KeyFields() []string { return s.address.fields }

// Open sends nothing, since there is no key that is known to be harmless to ask for.
func (*httpService) Open(context.Context) error { return nil }

func (s *httpService) Close() error {
	s.client.CloseIdleConnections()
	return nil
}

// Ask starts no more requests once one has failed, and lets those that are under way finish.
func (s *httpService) Ask(ctx context.Context, questions []*Question) error {
	group, unfailed := errgroup.WithContext(ctx)
	var cutShort error
	for _, q := range questions {
		cutShort = s.slots.Acquire(unfailed, 1)
		if cutShort != nil {
			break
		}
		group.Go(func() error {
			defer s.slots.Release(1)
			return s.get(ctx, q)
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("%s: %w", s.address.origin, err)
	}
	return cutShort
}

func (s *httpService) get(ctx context.Context, q *Question) error {
	target, ok := s.address.of(q.Key)
	if !ok {
		q.miss()
		return nil
	}
	if time.Now().UnixNano() < s.pausedUntil.Load() {
		return errors.New("the service has asked for a pause, with Retry-After")
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return s.withoutURL(err)
	}
	request.Header = s.header.Clone()
	request.Host = s.header.Get("Host")
	response, err := s.client.Do(request)
	if err != nil {
		return s.withoutURL(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if err != nil {
		return s.withoutURL(err)
	}
	return s.answer(q, response, body)
}

func (s *httpService) answer(q *Question, response *http.Response, body []byte) error {
	status := fmt.Sprintf("the service answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	switch response.StatusCode {
	case http.StatusOK, http.StatusNonAuthoritativeInfo:
		return s.answerJSON(q, body)
	case http.StatusNoContent, http.StatusNotFound, http.StatusGone:
		q.miss()
	case http.StatusBadRequest, http.StatusRequestURITooLong, http.StatusUnprocessableEntity:
		q.reject(row.RuleError, status)
	default:
		if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32); err == nil {
			s.pausedUntil.Store(time.Now().Add(min(time.Duration(seconds)*time.Second, longestPause)).UnixNano())
		}
		return errors.New(status)
	}
	return nil
}

func (s *httpService) answerJSON(q *Question, body []byte) error {
	if len(body) > maxAnswer {
		q.rejectAsTooLarge()
		return nil
	}
	document, err := row.ParseJSON(string(body))
	switch {
	case err == nil && document.IsMissing():
		q.miss()
	case err != nil || document.Kind() != row.Object: // such as a proxy's page of apology
		return errors.New("the service's answer is not a JSON object")
	default:
		values := make([]row.Value, len(s.Wanted))
		for i, wanted := range s.Wanted {
			values[i] = member(document, wanted.source())
		}
		q.find(values)
	}
	return nil
}

// withoutURL leaves out what holds the key, and perhaps a secret.
func (s *httpService) withoutURL(err error) error {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return fmt.Errorf("no answer within the timeout of %s", s.Timeout)
	}
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		return quoting.Err
	}
	return err
}
