// Package inspect looks at a job from outside, and changes nothing: its status, whether it could run,
// and the tables that it needs.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// askTimeout is how long one server gets to answer.
const askTimeout = 10 * time.Second

// State is what a job is doing.
type State string

// The states of a job.
const (
	Running State = "running"
	Stalled State = "stalled"
	Paused  State = "paused"
	Halted  State = "halted"
	Stopped State = "stopped"
)

// Status is a job at one moment. What a server that is down would have said is left out, or null.
type Status struct {
	Job     string `json:"job"`
	State   State  `json:"state"`
	Reason  string `json:"reason"`
	Members int    `json:"members"`
	Lag     *int64 `json:"lag"`
	// Outages are the servers that the members are waiting for.
	Outages retry.Outages `json:"outages"`
	Pace
	*offsets.Ledger
	*dlq.Totals
	Budgets    []Budget           `json:"budgets"`
	Tables     []store.TableCount `json:"tables"`
	Partitions []Partition        `json:"partitions"`
	Warnings   []string           `json:"warnings"`
	// FilterCounts break the ledger's filtered rows down, the largest first.
	FilterCounts  []store.FilterCount  `json:"filtered_by_reason"`
	Verifications []store.Verification `json:"verifications"`

	// These are what the bookkeeping holds.
	owner     store.Job
	positions []offsets.Position
	samples   []store.Sample
	readAt    time.Time
}

// IsWaiting reports whether the Reason says no more than the Outages.
func (s *Status) IsWaiting() bool { return s.State == Stalled && len(s.Outages) > 0 }

// OutageOf describes a failed request. It is not known since when the server fails.
func OutageOf(err error) retry.Outage {
	return retry.Outage{Server: retry.ServerOf(err), Details: []string{err.Error()}}
}

// Partition is the job's progress in one partition.
type Partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Offset is null until the job has a position here.
	Offset *int64 `json:"offset"`
	End    *int64 `json:"end"`
	Lag    *int64 `json:"lag"`
	Owner  string `json:"owner"`
	offsets.Ledger
}

// ReadStatus asks the bookkeeping and Kafka about a job.
func ReadStatus(ctx context.Context, j *config.Job) (*Status, error) {
	client, err := kafka.NewAdmin(j.Source.Config)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	s := &Status{
		Job: j.Name, State: Stopped, Warnings: Cautions(j),
		Budgets: []Budget{}, Tables: []store.TableCount{}, Partitions: []Partition{},
		FilterCounts: []store.FilterCount{}, Verifications: []store.Verification{},
		Outages: retry.Outages{}, Pace: Pace{History: []Point{}},
		owner: store.Job{Name: j.Name, UID: offsets.NoUID},
	}
	if j.Bookkeeping.InMemory() {
		err := retry.Ask(ctx, j.Source.Server(), func() error { return s.readGroup(ctx, client, j) })
		s.judgePace()
		return s, err
	}
	unread := *s // a store that fails halfway leaves a part of its figures
	silent, storeErr := s.readStore(ctx, j)

	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if storeErr != nil {
		if err := unread.readWithoutStore(ctx, client, j, storeErr); err != nil {
			return nil, err
		}
		return &unread, nil
	}
	if silent != "" {
		s.judgeSilence(ctx, client, j, silent)
	}
	if err := retry.Ask(ctx, j.Source.Server(), func() error { return s.readLag(ctx, client, j) }); err != nil {
		s.Warnings = append(s.Warnings, fmt.Sprintf("the lag is unknown, because %s fails: %v", j.Source.Server(), err))
	}
	s.judgePace()
	return s, nil
}

// refusal is a database that is up, and will not have us.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// IsRefusal reports whether ReadStatus has failed for a reason that waiting will not change, such as a wrong password.
func IsRefusal(err error) bool { return errors.As(err, new(refusal)) }

// readStore also says, if the members have fallen silent, what is known of why.
func (s *Status) readStore(ctx context.Context, j *config.Job) (silent string, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	s.Ledger = &offsets.Ledger{}
	s.Totals = &dlq.Totals{}
	pool, err := db.Open(j.Bookkeeping, 1, false)
	if (j.SeparateStore || j.Creates()) && errors.Is(err, fs.ErrNotExist) {
		s.listBudgets(j, budget.Standing{Policy: budget.Policy{Limits: j.Limits()}})
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer pool.Close()
	defer func() {
		if retry.IsPermanent(pool.Final(err)) {
			err = refusal{err}
		}
	}()

	state, err := store.Find(ctx, pool, j.Name)
	if errors.Is(err, store.ErrNoJob) {
		s.Reason = "it has not run yet"
		s.listBudgets(j, budget.Standing{Policy: budget.Policy{Limits: j.Limits()}})
		return "", nil
	} else if err != nil {
		return "", err
	}
	members, err := state.Members(ctx, pool)
	if err != nil {
		return "", err
	}
	s.judge(state, members)
	if err := s.readCounts(ctx, pool, j, state, members); err != nil {
		return "", err
	}
	if err := s.readChanges(ctx, pool, j, members); err != nil {
		return "", err
	}
	return s.whySilent(ctx, pool, members), nil
}

func (s *Status) judge(state store.State, members []offsets.Member) {
	for _, member := range members {
		if !member.Alive() {
			continue
		}
		s.State = Running
		if member.Joined {
			s.Members++
		}
		s.Outages = s.Outages.With(retry.DecodeOutages(member.Stall)...)
	}
	switch {
	case state.HaltReason != "":
		s.State = Halted
		s.Reason = state.HaltReason
	case state.PauseReason != "":
		s.State = Paused
		s.Reason = state.PauseReason
	case len(s.Outages) > 0:
		s.State = Stalled
		s.Reason = s.Outages.String()
	}
}

func (s *Status) readCounts(
	ctx context.Context, pool *db.Pool, j *config.Job, state store.State, members []offsets.Member,
) error {
	positions, err := store.Positions{Job: j.Name}.List(ctx, pool)
	if err != nil {
		return err
	}
	s.owner = state.Job
	s.positions = positions
	s.readAt = time.Now().UTC()
	for _, position := range positions {
		s.Add(position.Ledger)
		partition := Partition{
			Topic:     position.Topic,
			Partition: position.Number,
			Offset:    &position.Next.Offset,
			Ledger:    position.Ledger,
		}
		if slices.ContainsFunc(members, func(m offsets.Member) bool { return m.ID == position.Owner && m.Alive() }) {
			partition.Owner = position.Owner
		}
		s.Partitions = append(s.Partitions, partition)
	}
	s.samples, err = state.Samples(ctx, pool, s.readAt.Add(-historySpan))
	if err != nil {
		return err
	}
	*s.Totals, err = state.Letters().Totals(ctx, pool)
	if err != nil {
		return err
	}
	tables, err := state.TableCounts(ctx, pool)
	if err != nil {
		return err
	}
	s.Tables = tables
	reasons, err := state.FilterCounts(ctx, pool)
	if err != nil {
		return err
	}
	s.FilterCounts = reasons
	verifications, _, err := state.Verifications(ctx, pool)
	if err != nil {
		return err
	}
	s.Verifications = verifications
	policy, err := state.PolicyInForce(ctx, pool, j.Limits())
	if err != nil {
		return err
	}
	standing, err := budget.ReadStanding(ctx, pool, store.Budgets{Job: j.Name}, state.Identity(), j.Redis, policy)
	if err != nil {
		return err
	}
	s.listBudgets(j, standing)
	err = budget.CheckCap(ctx, pool, store.Budgets{Job: j.Name}, &policy.Limits)
	if errors.As(err, new(*budget.CapError)) {
		s.Warnings = append(s.Warnings, err.Error())
		err = nil
	}
	return err
}

// Cautions lists what a job's settings allow and its operator should know.
func Cautions(j *config.Job) []string {
	cautions := append([]string{}, j.Notices()...)
	if !j.Source.IsFake() &&
		slices.ContainsFunc(j.Handlers[:], func(h dlq.Handler) bool { return h.Mode == dlq.Route && !h.KeepsMessage }) {
		cautions = append(cautions,
			"include_original_data is false, so a letter's message is only on the source topic and expires with it")
	}
	return cautions
}
