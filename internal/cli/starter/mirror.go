package starter

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/usage"
)

// topicGroup is the topics that are read alike.
type topicGroup struct {
	encoding
	Topics []string
}

// Mirror writes the job file for all the topics of a pattern, and changes nothing else.
func Mirror(ctx context.Context, o Options) (*MirrorResult, error) {
	stem := strings.TrimSuffix(filepath.Base(o.File), filepath.Ext(o.File))
	if o.File == "" {
		stem = stemOf(o.Pattern)
	}
	o.Name = cmp.Or(o.Name, stem, stemOf(o.Pattern))
	o.File = cmp.Or(o.File, plainName(o.Name)+".conf")
	d, j, err := newDraft(o)
	if err != nil {
		return nil, err
	}
	pool, err := connect(ctx, j)
	if err != nil {
		return nil, err
	}
	if pool != nil {
		defer pool.Close()
	}
	if err := d.chooseBookkeeping(ctx, j.Database, pool); err != nil {
		return nil, err
	}
	topics, err := d.sampleTopics(ctx, j)
	if err != nil {
		return nil, err
	}
	d.choosePlainKeys(topics)
	if err := d.chooseFeeds(topics); err != nil {
		return nil, err
	}
	if err := d.chooseNames(topics); err != nil {
		return nil, err
	}
	j, err = d.parse()
	if err != nil {
		return nil, err
	}
	plan, err := inspect.PlanTables(ctx, j, pool)
	if err != nil {
		return nil, err
	}
	result, err := d.newMirrorResult(ctx, pool, topics, plan)
	if err != nil {
		return nil, err
	}
	d.adviseOnTopics(topics)
	d.adviseOnTables(topics, plan, result.Tables)
	result.Notes, err = d.save(j)
	return result, err
}

var (
	// notLiteral matches the classes and the counts of a regular expression.
	notLiteral = regexp.MustCompile(`\\[A-Za-z]|\[[^\]]*]|\{[^}]*}|\(\?[^):]*`)
	word       = regexp.MustCompile(`[A-Za-z0-9]+`)
)

// stemOf makes a name of the words in a pattern.
func stemOf(pattern string) string {
	return cmp.Or(strings.Join(word.FindAllString(notLiteral.ReplaceAllString(pattern, " "), 4), "_"), "mirror")
}

// recordsKey has a table take its key from the records' keys.
const recordsKey = "${primary_key}"

// choosePlainKeys has plain rows upserted if their records' keys name fields. The sink then needs such a key, or none,
// from all its plain topics.
func (d *draft) choosePlainKeys(topics []*sampledTopic) {
	plain := func(has func(*sampledTopic) bool) bool {
		return slices.ContainsFunc(topics, func(t *sampledTopic) bool { return t.isPlain() && has(t) })
	}
	d.NamesByTopic = slices.ContainsFunc(topics, (*sampledTopic).isPlain)
	if d.PrimaryKeys == nil && plain(func(t *sampledTopic) bool { return t.key != nil }) {
		d.PrimaryKeys = []string{recordsKey}
		d.isKeyedByRecord = true
	}
	// Beside change events the key brings a warning at each start, so there it is set only if it is needed.
	hasEvents := slices.ContainsFunc(topics, func(t *sampledTopic) bool { return t.isRead() && t.Encoding.HasChanges() })
	d.DeletesOnTombstone = d.PrimaryKeys != nil &&
		plain(func(t *sampledTopic) bool { return t.hasTombstones || !hasEvents })
	for _, t := range topics {
		if d.isKeyedByRecord && t.isPlain() && t.key == nil && t.hasBareKeys {
			t.whyLeftOut = "its records' keys do not name their fields, as those of the other topics do; " + ownJob(t.name)
		}
	}
}

// chooseFeeds gives the pattern to the commonest encoding, so that empty topics and new ones are read in that.
func (d *draft) chooseFeeds(topics []*sampledTopic) error {
	var groups []topicGroup
	for _, t := range topics {
		if t.whyLeftOut != "" {
			d.Excluded = append(d.Excluded, t.name)
		}
		if !t.isRead() {
			continue
		}
		place := slices.IndexFunc(groups, func(g topicGroup) bool { return g.encoding == t.encoding })
		if place < 0 {
			place = len(groups)
			groups = append(groups, topicGroup{encoding: t.encoding})
		}
		groups[place].Topics = append(groups[place].Topics, t.name)
	}
	if groups == nil {
		return d.doWithoutSample(topics)
	}
	weight := func(g topicGroup) int {
		if g.Encoding.HasChanges() {
			return 2*len(g.Topics) + 1 // they win a tie
		}
		return 2 * len(g.Topics)
	}
	slices.SortStableFunc(groups, func(a, b topicGroup) int { return weight(b) - weight(a) })
	d.encoding = groups[0].encoding
	d.Others = groups[1:]
	return nil
}

// doWithoutSample needs the flags to say how the topics will be read.
func (d *draft) doWithoutSample(topics []*sampledTopic) error {
	d.IsFlattened = d.Flattened && !d.Encoding.HasChanges()
	const cure = "start the source first, or name the format with --format"
	leftOut := slices.IndexFunc(topics, func(t *sampledTopic) bool { return t.whyLeftOut != "" })
	switch {
	case d.Format != "" && (d.Format != format.JSON || d.Flattened):
		d.NamesByTopic = !d.hasChanges()
		d.note("No topic has a row yet. Each table is made when its first row comes.")
		return nil
	case len(topics) == 0:
		return usage.Errorf("no topic matches %s, which must match a whole name; correct it, %s",
			inspect.Printable(d.Pattern), cure)
	case leftOut >= 0:
		return usage.Errorf("no topic that matches has rows to mirror. For example, %s is left out: %s",
			topics[leftOut].name, inspect.Printable(topics[leftOut].whyLeftOut))
	default:
		return usage.Errorf("the topics that match have no message to tell their format; %s", cure)
	}
}
