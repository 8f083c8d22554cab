package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	soakRate    = 1000
	scrapeEvery = 5 * time.Second
	// soakParts cut the run. The first is the warm-up, and the second and the last are compared.
	soakParts = 6
	flat      = 1.1
)

// vitals is one reading of a member.
type vitals struct{ megabytes, goroutines float64 }

// soak feeds one member steadily, and checks that its memory and goroutines stay flat.
func soak(ctx context.Context, s *stage) error {
	d := s.databases[0]
	t, err := s.emptyTopic(ctx, orders(int(s.soak.Seconds())*soakRate).withBad(100))
	if err != nil {
		return err
	}
	address, err := freeAddress()
	if err != nil {
		return err
	}
	j, err := s.prepareJob(ctx, d, t, variant{
		setUp: fillProducts(),
		more:  fmt.Sprintf("env { job.mode = STREAMING, http { listen = %q } }\n%s\n%s", address, windowsAndAlerts, chain),
	})
	if err != nil {
		return err
	}
	p, err := j.start(ctx, nil, "run")
	if err != nil {
		return err
	}
	readings, err := s.feedSteadily(ctx, t, p, address)
	if err == nil {
		err = p.await(ctx, time.Second, func() (bool, error) {
			consumed, err := scrape(ctx, address, "spillway_ledger_rows_total")
			return int(consumed) == t.rows, err
		})
	}
	if _, exit := p.stop(syscall.SIGTERM); err != nil || exit != nil {
		return errors.Join(err, exit)
	}
	if err := s.verifyJob(ctx, d, t, j); err != nil {
		return err
	}
	fmt.Printf("%s, %d rows in %s, 1%% bad, verified. Medians of each sixth:\n", d, t.rows, s.soak)
	reportDrift("MB", readings, func(v vitals) float64 { return v.megabytes })
	reportDrift("goroutines", readings, func(v vitals) float64 { return v.goroutines })
	return nil
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func (s *stage) feedSteadily(ctx context.Context, t *topic, p *process, address string) (readings []vitals, err error) {
	const burst, scrapeRows = soakRate / 10, soakRate * int(scrapeEvery/time.Second)
	produced := kgo.AbortingFirstErrPromise(s.kafka)
	began := time.Now()
	for id := range t.rows {
		if id%burst == 0 {
			time.Sleep(time.Until(began.Add(time.Duration(id) * time.Second / soakRate)))
		}
		s.kafka.Produce(ctx, &kgo.Record{Topic: t.name, Key: []byte(strconv.Itoa(id)), Value: t.order(id).json()},
			produced.Promise())
		if (id+1)%scrapeRows == 0 {
			goroutines, err := scrape(ctx, address, "go_goroutines")
			if err != nil {
				return nil, err
			}
			readings = append(readings, vitals{p.memoryMB("VmRSS"), goroutines})
		}
	}
	return readings, produced.Err()
}

// scrape returns the sum of a metric's series.
func scrape(ctx context.Context, address, metric string) (sum float64, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if strings.HasPrefix(line, metric+"{") || strings.HasPrefix(line, metric+" ") {
			value, badNumber := strconv.ParseFloat(fields[len(fields)-1], 64)
			sum += value
			err = errors.Join(err, badNumber)
		}
	}
	return sum, err
}

func reportDrift(name string, readings []vitals, figure func(vitals) float64) {
	var medians []float64
	for part := range soakParts {
		var figures []float64
		for _, reading := range readings[part*len(readings)/soakParts : (part+1)*len(readings)/soakParts] {
			figures = append(figures, figure(reading))
		}
		slices.Sort(figures)
		medians = append(medians, figures[len(figures)/2])
	}
	drift := medians[soakParts-1] / medians[1]
	fmt.Printf("%s: %.0f; the last is %.2f of the second; at most %.1f: %s\n", name, medians, drift, flat,
		verdict(drift <= flat))
}
