package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/offsets"
)

// An erase first finds its letters (erasefind.go), and then cleans the bookkeeping, the activity log (erasenotes.go)
// and each destination (erasetable.go, erasefile.go, erasetopic.go). It works on whole messages, since each letter
// has all of its message. A message is recorded as erased in the transaction that cleans its letters. So any later
// erase can clean the copies that this one did not reach, although no search finds the letters any more.

// ErasedText stands in the place of an error message or a note that has been erased.
const ErasedText = "erased"

// Erased says how much of a letter is gone. Its numbers are stored.
type Erased uint8

const (
	NotErased Erased = iota
	// MessageErased is a letter that shared its message with an erased one. A replay reads it from the source topic.
	MessageErased
	// LetterErased is a letter that is never replayed.
	LetterErased
)

// ErasedMessage is the record of a message's erasure.
type ErasedMessage struct {
	ActionID string
	// Finished is set once all its copies have been dealt with.
	Finished bool
}

// EraseBatch is what one transaction erases in one partition.
type EraseBatch struct {
	ActionID string
	// Messages has the MessageID of the letters, and of those that have been purged.
	Messages []string
	// Letters become LetterErased, and Sharing become MessageErased.
	Letters, Sharing []string
}

// lastID sorts after every id.
const lastID = "~"

// eraser is one call of Erase.
type eraser struct {
	*Operation
	queue  *Queue
	search search
	// partitions has the job's partitions under their IDPrefix.
	partitions map[string]kafka.Partition
	tables     []*tableCleaner
	files      []*fileCleaner
	topics     []string

	// earlier has the messages of earlier erases, and messages has this one's. Both are by MessageID.
	earlier  map[string]ErasedMessage
	messages map[string]*messageToErase
	// likenesses is nil unless an error table has no ids.
	likenesses []likeness
	// nameless counts the selected rows of such tables that are like no known letter.
	nameless int64
	report   Erasure
}

// messageToErase lists a message's letters.
type messageToErase struct {
	// selected includes purged letters, and sharing has the other stored ones.
	selected, sharing []string
	// fresh counts the selected ones that have not been erased before.
	fresh int64
}

// Erase removes the messages, keys and quoted values of a selection from every place that Spillway wrote them, and
// reports what remains. A filter that names no status takes them all, and purged letters too.
func (q *Queue) Erase(ctx context.Context, request Request) (*Result, error) {
	if request.Filter.Target != "" {
		return nil, usage.Error("an erase cannot select by target, since the copies of a letter do not name it")
	}
	if request.Filter.text.Status == "" {
		request.Filter.Statuses = statuses
	}
	e := &eraser{
		Operation: &Operation{Request: request, Watch: retry.NewWatch(q.job.OutageTimeout, q.log)},
		queue:     q,
		search:    newSearch(request.Filter.Search),
		messages:  map[string]*messageToErase{},
		report:    Erasure{Cleaned: []Cleaned{}, Remaining: []Remainder{}},
	}
	e.Result = Result{Action: ActionErase, Problems: []Unreplayed{}}
	defer e.closeTables()
	err := e.erase(ctx)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		e.Result.Cancelled = true
		err = nil
	}
	e.Result.Erasure = &e.report
	return &e.Result, err
}

func (e *eraser) erase(ctx context.Context) (err error) {
	e.DB, e.Store, err = e.queue.finder.Find(ctx)
	if err != nil {
		return err
	}
	if e.Store == nil {
		return e.checkIDs(ctx)
	}
	if err := e.open(ctx); err != nil {
		return err
	}
	if err := e.find(ctx); err != nil {
		return err
	}
	notes, err := e.findNotes(ctx)
	if err != nil {
		return err
	}
	hasWork := e.Result.Selected > 0 || e.report.Sharing > 0 || len(notes) > 0
	if !hasWork && len(e.messages)+len(e.earlier) == 0 {
		return nil
	}
	if ask := e.Confirm; ask != nil && hasWork {
		e.Confirm = func(count int64, selection string) error { return ask(count, selection+e.sideEffects(len(notes))) }
	} else {
		e.Confirm = nil
	}
	e.Walk = NewWalk(e.Store, e.Filter, nil)
	return e.run(ctx, Plan{
		Entry: Action{Action: ActionErase},
		Run:   func(ctx context.Context, _ *Operation) error { return e.clean(ctx) },
	})
}

// open reads what earlier erases have done, and lists each destination once.
func (e *eraser) open(ctx context.Context) error {
	positions, err := e.Store.Positions(ctx, e.DB)
	if err != nil {
		return err
	}
	e.partitions = map[string]kafka.Partition{}
	for _, position := range positions {
		e.partitions[IDPrefix(e.Store.Identity(), position.Partition)] = position.Partition
	}
	e.earlier, err = e.Store.ErasedMessages(ctx, e.DB, "", lastID)
	if err != nil {
		return err
	}
	for _, handler := range e.queue.job.Letters.Handlers {
		if topic := handler.Topic; topic != nil && !slices.Contains(e.topics, topic.Name) {
			e.topics = append(e.topics, topic.Name)
		}
		if handler.File != nil {
			e.addFile(handler.File)
		}
		if handler.Table != nil {
			if err := e.openTable(ctx, handler.Table); err != nil {
				return err
			}
		}
	}
	return nil
}

// sideEffects ends the question that is asked before an erase.
func (e *eraser) sideEffects(notes int) (text string) {
	if e.report.Purged > 0 {
		text += fmt.Sprintf("; already purged: %d", e.report.Purged)
	}
	if e.report.Sharing > 0 {
		text += fmt.Sprintf("; other letters that lose their copy of the same message: %d", e.report.Sharing)
	}
	if notes > 0 {
		text += fmt.Sprintf("; notes in the activity log: %d", notes)
	}
	return text
}

// clean goes on after a place that fails, so that as little as possible is left.
func (e *eraser) clean(ctx context.Context) error {
	// Rows with no id are known only by the messages, so they must go while those are still there.
	for _, table := range e.tables {
		if !table.hasIDs() {
			if err := table.clean(ctx); err != nil {
				return err
			}
		}
	}
	if err := e.cleanLetters(ctx); err != nil {
		return err
	}
	settled, err := e.awaitPublishers(ctx)
	failures := []error{err, e.cleanNotes(ctx), e.cleanAttempts(ctx), e.cleanKeys(ctx)}
	for _, table := range e.tables {
		failures = append(failures, table.clean(ctx))
	}
	for _, file := range e.files {
		failures = append(failures, file.clean(ctx))
	}
	for _, topic := range e.topics {
		failures = append(failures, e.cleanTopic(ctx, topic))
	}
	failures = append(failures, e.reportSources(ctx))
	e.reportOthers()
	if err := errors.Join(failures...); err != nil {
		return fmt.Errorf("the erase is not complete; run it again once this is mended: %w", err)
	}
	if !settled {
		return nil
	}
	return e.Store.FinishErasures(ctx, e.DB, slices.Sorted(maps.Keys(e.messages)))
}

// isErased reports whether this erase or an earlier one takes a letter's message.
func (e *eraser) isErased(id string) bool {
	_, earlier := e.earlier[MessageID(id)]
	return earlier || e.messages[MessageID(id)] != nil
}

// byPrefix returns the ids of the messages, in order, under their IDPrefix.
func (e *eraser) byPrefix() map[string][]string {
	grouped := map[string][]string{}
	for _, message := range slices.Sorted(maps.Keys(e.messages)) {
		grouped[prefixOf(message)] = append(grouped[prefixOf(message)], message)
	}
	return grouped
}

// offsetsOf returns the offsets of some messages in order, each once.
func offsetsOf(messages []string) []int64 {
	found := make([]int64, len(messages))
	for i, message := range messages {
		found[i] = OffsetOf(message)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func (e *eraser) cleanLetters(ctx context.Context) error {
	for _, messages := range e.byPrefix() {
		for chunk := range slices.Chunk(messages, PageLetters) {
			if err := e.cleanBatch(ctx, chunk); err != nil {
				return err
			}
		}
	}
	e.Result.Done += e.nameless
	return e.Store.AddTally(ctx, e.DB, e.ID, Tally{Done: e.nameless})
}

func (e *eraser) cleanBatch(ctx context.Context, messages []string) error {
	batch := EraseBatch{ActionID: e.ID, Messages: messages}
	var done Tally
	for _, id := range messages {
		batch.Letters = append(batch.Letters, e.messages[id].selected...)
		done.Done += e.messages[id].fresh
	}
	err := e.DB.InTx(ctx, func(tx *db.Tx) error {
		// A copy may be older than the bookkeeping, and then has no partition here.
		if partition, known := e.partitions[prefixOf(messages[0])]; known {
			if err := e.Store.HoldPartition(ctx, tx, partition); err != nil {
				return err
			}
			// They are read again, as the job may have rejected more rows of these messages meanwhile.
			letters, err := e.Store.LettersAt(ctx, tx, partition, offsetsOf(messages))
			if err != nil {
				return err
			}
			for _, l := range letters {
				if _, inBatch := slices.BinarySearch(messages, MessageID(l.ID)); inBatch && l.Erased != LetterErased {
					batch.Sharing = append(batch.Sharing, l.ID)
				}
			}
			batch.Sharing = without(batch.Sharing, batch.Letters)
		}
		if err := e.Store.Erase(ctx, tx, batch); err != nil {
			return err
		}
		return e.Store.AddTally(ctx, tx, e.ID, done)
	})
	if err == nil {
		e.Result.Add(done)
		e.Report()
	}
	return err
}

func without(ids, unwanted []string) []string {
	unwanted = slices.Sorted(slices.Values(unwanted))
	return slices.DeleteFunc(ids, func(id string) bool {
		_, found := slices.BinarySearch(unwanted, id)
		return found
	})
}

// awaitPublishers lets the tries end that began before the letters were erased, since those carry the data. Every
// later try reads the letters again. It reports false if a member may still be in such a try.
func (e *eraser) awaitPublishers(ctx context.Context) (settled bool, err error) {
	const patience = deliveryTimeout + 2*time.Second
	partitions := slices.Collect(maps.Values(e.partitions))
	var failure error
	err = retry.Poll(ctx, 100*time.Millisecond, patience, func() (bool, error) {
		members, membersErr := e.Store.Members(ctx, e.DB)
		refs, refsErr := e.Store.Unsent(ctx, e.DB, partitions)
		failure = cmp.Or(membersErr, refsErr)
		isWaiting := slices.ContainsFunc(refs, func(ref OutboxRef) bool { return e.messages[MessageID(ref.ID)] != nil })
		isRunning := slices.ContainsFunc(members, offsets.Member.Alive)
		settled = !isWaiting || !isRunning
		return settled || failure != nil, nil
	})
	if err := cmp.Or(failure, ctx.Err(), err); err != nil {
		return false, err
	}
	if !settled {
		e.report.remains(Remainder{
			Kind: InFlight, Place: "letters that wait to be published",
			Why: "they will be published without their data, but a try that began earlier has not been seen to end; " +
				"run erase again when status shows no unpublished letters",
		})
	}
	return settled, nil
}

// cleanAttempts is for the letters of other people, on which a repair with the text of the search has failed.
func (e *eraser) cleanAttempts(ctx context.Context) error {
	if e.Filter.Search == "" {
		return nil
	}
	erased, err := e.Store.EraseAttempts(ctx, e.DB, e.Filter.Search)
	e.report.cleaned("the attempts of other letters", erased)
	return err
}

// cleanKeys removes what the bookkeeping holds of the rows outside the letters.
func (e *eraser) cleanKeys(ctx context.Context) error {
	if len(e.messages) == 0 {
		return nil
	}
	var keys int64
	for prefix, messages := range e.byPrefix() {
		if partition, known := e.partitions[prefix]; known {
			kept, err := e.Store.EraseReplayedKeys(ctx, e.DB, partition, messages)
			if err != nil {
				return err
			}
			keys += kept
		}
	}
	if keys > 0 {
		e.report.remains(Remainder{
			Kind: InBookkeeping, Place: "spillway_replayed_keys", Count: keys,
			Why: "the version of a replayed row and a digest of its key keep older letters from overwriting it; " +
				"they go when the older letters of the partition are purged",
		})
	}
	erased, kept, err := e.Store.EraseMovedValues(ctx, e.DB, e.Filter.Search)
	e.report.cleaned("spillway_moved_values", erased)
	if kept > 0 {
		e.report.remains(Remainder{
			Kind: InBookkeeping, Place: "spillway_moved_values", Count: kept,
			Why: "these values of rows whose key is changing name no letter; only those with the text of the search are erased",
		})
	}
	return err
}

// ErasedMessages returns a test of whether a letter's message has been erased.
func (q *Queue) ErasedMessages(ctx context.Context) (func(letterID string) bool, error) {
	var erased map[string]ErasedMessage
	err := q.read(ctx, func(pool *db.Pool, store Store) (err error) {
		erased, err = store.ErasedMessages(ctx, pool, "", lastID)
		return err
	})
	return func(id string) bool { return IsLetterID(id) && erased[MessageID(id)].ActionID != "" }, err
}
