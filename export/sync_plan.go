package export

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/cursor"
	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// A syncTable is a table during a sync.
type syncTable struct {
	*table
	// state is being built: a split's Hash is set once its files are decided.
	state     dataset.SyncTable
	committed *dataset.SyncTable // nil if the table is new
	listing   dataset.Listing
	splits    []*syncSplit
	// cursor is nil unless the table is synced by cursor.
	cursor            *cursor.Filter
	usesPreviousTypes bool
	progress          *progressTracker
	writtenRows       int64
}

// A syncSplit is a split whose files are being decided.
type syncSplit struct {
	*dataset.SyncSplit
	table *syncTable
	// candidates are earlier versions whose files are valid: the committed one first.
	candidates []*dataset.SyncSplit
	hash       record.ContentHash
	newFiles   []*dataset.File
}

func (s *syncSplit) isDecided() bool { return s.Hash != "" }

// reuseCandidate decides the split with the first candidate that matches, and reports whether one did.
func (s *syncSplit) reuseCandidate(isMatch func(*dataset.SyncSplit) bool) bool {
	index := slices.IndexFunc(s.candidates, isMatch)
	if index >= 0 {
		s.Hash, s.Files = s.candidates[index].Hash, s.candidates[index].Files
	}
	return index >= 0
}

// reuseByHash decides the split with a candidate that has the rows that were read.
func (s *syncSplit) reuseByHash() bool {
	hash := s.hash.String()
	return s.reuseCandidate(func(candidate *dataset.SyncSplit) bool { return candidate.Hash == hash })
}

// isProbablyUnchanged reports whether the rows should be hashed before they are encoded.
// Otherwise they are encoded at once, and the file is discarded if the hash is the same after all.
func (s *syncSplit) isProbablyUnchanged() bool {
	context, _, _ := strings.Cut(s.Fingerprint, "/")
	return len(s.candidates) > 0 && !slices.ContainsFunc(s.candidates, func(candidate *dataset.SyncSplit) bool {
		return context != "" && strings.HasPrefix(candidate.Fingerprint, context+"/")
	})
}

// syncPlanned decides the files of tables, which the source has planned together.
func (r *syncRun) syncPlanned(ctx context.Context, tables []*table) error {
	first := tables[0].index
	listings, err := r.transaction.ListDirectories(ctx, r.directories[first:first+len(tables)])
	if err != nil {
		return driver.Classify(ErrDestination, err)
	}
	for i, planned := range tables {
		name := dataset.ToRecordedName(planned.name)
		t := &syncTable{table: planned, committed: r.committed[name], listing: listings[i]}
		t.state = dataset.SyncTable{
			Schema: name.Schema, Name: name.Name, Directory: r.directories[t.index], SplitSize: r.options.SplitSize,
		}
		t.progress = r.newProgressTracker(planned)
		if err := r.planTable(ctx, t); err != nil {
			return t.wrapError(ErrSource, err)
		}
		r.tables = append(r.tables, t)
	}
	for _, group := range groupTables(tables) {
		if err := r.syncGroup(ctx, r.tables[group[0].index:][:len(group)]); err != nil {
			return err
		}
	}
	return nil
}

func (r *syncRun) planTable(ctx context.Context, t *syncTable) (err error) {
	if t.plan.IsSingleUse { // a second read, after hashing or analysis, could find no rows
		return driver.NewUsageError("Job.Query", "a sync needs a query that can be repeated, such as a SELECT")
	}
	if stale, _ := t.listing.FindUnreferenced(nil); t.committed == nil && len(stale) > 0 {
		r.notify("the state of " + t.state.Directory + " is missing, so its files are rebuilt")
	}
	staged := r.staged[t.state.GetName()]
	if t.state.Signature, err = r.computeSignature(t.table); err != nil {
		return err
	}
	if err := r.bindStableTypes(ctx, t, staged); err != nil {
		return err
	}
	if t.rules.cursor != "" || r.tableFormat != nil {
		r.reportEarlierValues(t)
	}
	if t.rules.cursor != "" {
		return r.planCursor(t)
	}

	var previous []driver.Split
	if latest := cmp.Or(staged, t.committed); latest != nil && latest.SplitSize == r.options.SplitSize {
		for _, split := range latest.Splits {
			if !split.IsPlaceholder {
				previous = append(previous, split.Split)
			}
		}
	}
	splits, err := r.source.PlanStableSplits(ctx, t.index, previous, r.options.SplitSize)
	if err != nil {
		return err
	}
	fingerprints := make([]string, len(splits))
	if fingerprinter, ok := r.source.(driver.Fingerprinter); ok {
		if fingerprints, err = fingerprinter.GetFingerprints(ctx, t.index, splits); err != nil {
			return err
		}
	}
	candidates := r.findCandidates(ctx, t, staged)
	for i, split := range splits {
		s := t.addSplit(&dataset.SyncSplit{Split: split, Fingerprint: fingerprints[i]})
		s.candidates = candidates[split]
		s.reuseCandidate(
			func(c *dataset.SyncSplit) bool { return s.Fingerprint != "" && c.Fingerprint == s.Fingerprint },
		)
	}
	return nil
}

func (t *syncTable) addSplit(state *dataset.SyncSplit) *syncSplit {
	split := &syncSplit{SyncSplit: state, table: t}
	t.splits, t.state.Splits = append(t.splits, split), append(t.state.Splits, state)
	return split
}

// hasSameEncoding reports whether files that were written under an earlier state are valid for t.
func (t *syncTable) hasSameEncoding(earlier *dataset.SyncTable) bool {
	return earlier != nil && earlier.Signature == t.state.Signature && earlier.Directory == t.state.Directory &&
		slices.Equal(earlier.TypeNames, t.state.TypeNames)
}

// findCandidates returns the earlier versions of each split whose files are intact.
func (r *syncRun) findCandidates(
	ctx context.Context, t *syncTable, staged *dataset.SyncTable,
) map[driver.Split][]*dataset.SyncSplit {
	candidates := map[driver.Split][]*dataset.SyncSplit{}
	if t.hasSameEncoding(t.committed) {
		var damaged []string
		for _, split := range t.committed.Splits {
			index := slices.IndexFunc(split.Files, func(file *dataset.File) bool { return !t.listing.IsIntact(file) })
			if index >= 0 {
				damaged = append(damaged, split.Files[index].Entry.Path)
			} else if !split.IsPlaceholder {
				candidates[split.Split] = append(candidates[split.Split], split)
			}
		}
		if len(damaged) > 0 {
			r.notify("rewriting missing or modified files: " + driver.SummarizeNames(damaged))
		}
	}
	if t.hasSameEncoding(staged) {
		for _, split := range staged.Splits {
			if split.Hash != "" && !split.IsPlaceholder && r.transaction.CheckStaged(ctx, split) {
				candidates[split.Split] = append(candidates[split.Split], split)
			}
		}
	}
	return candidates
}

// bindStableTypes binds the format, with the types of earlier runs if they would depend on the values.
func (r *syncRun) bindStableTypes(ctx context.Context, t *syncTable, staged *dataset.SyncTable) error {
	binding := driver.Binding{IsStable: true, Notice: func(string) {}}
	if err := r.bindFormat(t.table, binding); err != nil {
		return err
	}
	if t.getAnalyzer() != nil && !r.needsNewTypes[t.name] {
		for _, earlier := range []*dataset.SyncTable{t.committed, staged} {
			if earlier != nil && earlier.Signature == t.state.Signature {
				binding.PreviousTypeNames, t.usesPreviousTypes = earlier.TypeNames, true
			}
		}
		// With a cursor the earlier files stay after a schema change, and an analysis reads only recent rows.
		if t.rules.cursor != "" && !t.usesPreviousTypes {
			binding.PreviousTypeNames = r.getUnchangedTypeNames(t)
			t.usesPreviousTypes = binding.PreviousTypeNames != nil
		}
	}
	binding.Notice = nil
	if err := r.bindFormat(t.table, binding); err != nil {
		return err
	}
	if err := r.analyzeTable(ctx, t.table); err != nil {
		return err
	}
	t.state.TypeNames = t.encoding.GetTypeNames()
	return nil
}

// computeSignature hashes everything but the rows that a table's files depend on.
func (r *syncRun) computeSignature(t *table) (string, error) {
	inputs := struct {
		Format               Format
		Columns              []record.Column
		Rules                dataset.Rules
		MaxRows, MaxFileSize int64
		MaskKey              []byte
	}{Format: r.Format, Columns: t.columns, Rules: t.rules.Rules, MaxRows: r.MaxRows, MaxFileSize: r.MaxFileSize}
	if len(t.rules.Masks) > 0 {
		inputs.MaskKey = r.MaskKey
	}
	// Zero values are omitted, so that a new option does not invalidate existing files.
	data, err := json.Marshal(inputs, json.Deterministic(true), json.OmitZeroStructFields(true),
		jsontext.AllowInvalidUTF8(true))
	return hashStrings(string(data), r.Format.GetExtension()), driver.Classify(ErrUsage, err)
}

// hashStrings returns 32 hexadecimal digits that identify a list of strings.
func hashStrings(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return fmt.Sprintf("%x", sum[:16])
}

// reportEarlierValues gives notice of newly masked or excluded columns, for a table whose earlier files stay.
func (r *syncRun) reportEarlierValues(t *syncTable) {
	previous := r.previous[t.state.GetName()]
	if previous == nil {
		return
	}
	actions := t.rules.getActions()
	for _, column := range previous.Columns {
		if actions[column.Name] != 0 && previous.Masks[column.Name] == "" {
			r.notify(fmt.Sprintf("earlier files in %s still have the values of %q, which is now masked or excluded; "+
				"to remove them, sync to a new directory and delete this one", t.state.Directory, column.Name))
		}
	}
}
