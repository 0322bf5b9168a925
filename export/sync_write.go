package export

import (
	"context"
	"crypto/rand"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pipeline"
)

// syncGroup decides the remaining splits of tables that can be read together.
func (r *syncRun) syncGroup(ctx context.Context, tables []*syncTable) error {
	toHash := findUndecided(tables, (*syncSplit).isProbablyUnchanged)
	err := r.readSplits(ctx, toHash, func(source pipeline.Source) error {
		return pipeline.Drain(source, func(item pipeline.Item) error {
			if item.IsEnd() {
				toHash[item.Input].reuseByHash()
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	toWrite := findUndecided(tables, func(*syncSplit) bool { return true })
	r.Logger.Info("compared splits", "tables", len(tables), "hashed", len(toHash), "to_write", len(toWrite))
	err = r.readSplits(ctx, toWrite, func(source pipeline.Source) error { return r.writeSplits(ctx, source, toWrite) })
	if err != nil {
		return err
	}
	for _, t := range tables {
		if err := r.finishTable(ctx, t); err != nil {
			return t.wrapError(ErrDestination, err)
		}
	}
	return nil
}

func findUndecided(tables []*syncTable, isMatch func(*syncSplit) bool) (splits []*syncSplit) {
	for _, t := range tables {
		for _, split := range t.splits {
			if !split.isDecided() && isMatch(split) {
				splits = append(splits, split)
			}
		}
	}
	return splits
}

// readSplits passes consume the rows of splits, one input each, and computes their hashes.
func (r *syncRun) readSplits(ctx context.Context, splits []*syncSplit, consume func(pipeline.Source) error) error {
	if len(splits) == 0 {
		return nil
	}
	var tables []*table
	inputs := make([]pipeline.Input, len(splits))
	for i, split := range splits {
		t := split.table
		tables = append(tables, t.table)
		scans := t.plan.Splits
		if t.cursor == nil {
			var err error
			if scans, err = r.source.DivideSplit(ctx, t.index, split.Split); err != nil {
				return t.wrapError(ErrSource, err)
			}
		}
		inputs[i] = t.newInput(scans)
		split.hash.Reset()
	}
	return r.readInputs(ctx, slices.Compact(tables), inputs, func(source pipeline.Source) error {
		return consume(pipeline.Filter(source, func(item *pipeline.Item) error {
			split := splits[item.Input]
			if split.table.cursor != nil {
				return split.table.wrapError(ErrSource, split.table.cursor.FilterBatch(&item.Batch))
			}
			split.hash.AddBatch(item.Batch)
			return nil
		}))
	})
}

func (r *syncRun) writeSplits(ctx context.Context, source pipeline.Source, splits []*syncSplit) error {
	tables, outputs := make([]*table, len(splits)), make([]pipeline.Output, len(splits))
	counts := map[*syncTable]int{}
	for i, split := range splits {
		t, position := split.table, counts[split.table]
		counts[t]++
		tables[i], outputs[i] = t.table, r.newOutput(ctx, split)
		outputs[i].OnProgress = func(rowCount int64, _ int) error {
			t.progress.reportRows(t.writtenRows+rowCount, position, counts[t])
			return r.writeCheckpointIfDue()
		}
	}
	return r.writeOutputs(source, tables, outputs)
}

func (r *syncRun) newOutput(ctx context.Context, split *syncSplit) pipeline.Output {
	t := split.table
	output := r.newTableOutput(t.table)
	output.OmitEmpty = !split.IsPlaceholder
	output.CreateFile = func(partition string, index int) (pipeline.Sink, error) {
		entry := dataset.FileEntry{
			Path:   r.getFilePath(split, partition, index),
			Schema: t.state.Schema,
			Table:  t.state.Name,
		}
		file, err := r.transaction.CreateFile(ctx, entry, t.getFirstCommittedPath())
		if err != nil {
			return nil, err
		}
		split.newFiles = append(split.newFiles, file)
		return countingSink{Sink: file, byteCount: &t.progress.byteCount}, nil
	}
	if r.tableFormat != nil {
		output.OnFileEnd = func(file driver.File) {
			split.newFiles[len(split.newFiles)-1].Entry.Metadata = r.tableFormat.GetFileMetadata(file)
		}
	}
	output.OnEnd = func(rowCount int64) error {
		t.writtenRows += rowCount
		if !split.reuseByHash() {
			split.Hash, split.Files = split.hash.String(), split.newFiles
			r.checkpoints.markChanged()
		}
		return nil
	}
	return output
}

func (t *syncTable) getFirstCommittedPath() string {
	if t.committed != nil {
		for _, split := range t.committed.Splits {
			if len(split.Files) > 0 {
				return split.Files[0].Entry.Path
			}
		}
	}
	return ""
}

// newFileIDPrefix returns the time in seconds, as 8 hexadecimal digits, followed by random text.
func newFileIDPrefix(now time.Time) string {
	return strconv.FormatInt(now.Unix(), 16) + rand.Text()
}

// getFilePath names a split's file. A plain file keeps its name, so that a new
// version replaces it atomically and no reader sees both.
func (r *syncRun) getFilePath(split *syncSplit, partition string, index int) string {
	t := split.table
	key := []string{split.Relation, split.Start, strconv.FormatBool(split.IsPlaceholder), strconv.Itoa(index)}
	directory, extension := path.Join(t.state.Directory, partition), r.Format.GetExtension()
	if r.tableFormat == nil && t.cursor == nil {
		return dataset.GetSyncPath(directory, hashStrings(key...)[:16], extension)
	}
	for {
		id := r.fileIDPrefix[:8] + hashStrings(append(key, r.fileIDPrefix)...)[:8]
		filePath := dataset.GetSyncPath(directory, id, extension)
		if _, exists := t.listing[filePath]; !exists && !r.usedPaths[filePath] {
			r.usedPaths[filePath] = true
			return filePath
		}
		key = append(key, "")
	}
}

// finishTable completes the state of a table whose splits are decided.
func (r *syncRun) finishTable(ctx context.Context, t *syncTable) (err error) {
	hasFiles := slices.ContainsFunc(t.splits, func(split *syncSplit) bool { return len(split.Files) > 0 })
	t.progress.reportEnd(t.writtenRows)
	switch {
	case t.cursor != nil:
		t.state.Cursor, err = t.cursor.GetState()
		return err
	case hasFiles:
		return nil
	case r.getEmptyError() != nil:
		return r.getEmptyError()
	case r.tableFormat != nil:
		return nil
	}
	// A table without rows has one file, so that a reader finds its columns.
	placeholder := t.addSplit(&dataset.SyncSplit{IsPlaceholder: true})
	if t.hasSameEncoding(t.committed) {
		placeholder.candidates = t.committed.Splits
	}
	if placeholder.reuseCandidate(func(c *dataset.SyncSplit) bool {
		return c.IsPlaceholder && len(c.Files) == 1 && t.listing.IsIntact(c.Files[0])
	}) {
		return nil
	}
	placeholder.candidates = nil
	return pipeline.Write(pipeline.NewEmptySource(), []pipeline.Output{r.newOutput(ctx, placeholder)}, 1)
}

// A checkpointTimer spaces checkpoints so that they take a small share of the time.
type checkpointTimer struct {
	lastTime time.Time
	interval time.Duration
	// remainingCount is how many checkpoints are still needed. The first after a
	// change may come before the split's files are durable.
	remainingCount int
}

const minCheckpointInterval = 500 * time.Millisecond

func (c *checkpointTimer) markChanged() { c.remainingCount = 2 }

func (r *syncRun) writeCheckpointIfDue() error {
	c := &r.checkpoints
	if c.remainingCount == 0 || time.Since(c.lastTime) < max(c.interval, minCheckpointInterval) {
		return nil
	}
	started := time.Now()
	err := r.writeCheckpoint()
	c.lastTime, c.interval = time.Now(), 50*time.Since(started)
	c.remainingCount--
	return err
}

// writeCheckpoint records this run's staged files, and those of a failed run that may still be needed.
func (r *syncRun) writeCheckpoint() error {
	state := dataset.SyncState{Database: r.database}
	for _, t := range r.tables {
		if t.cursor != nil { // its files are valid only together with its next state
			continue
		}
		table := t.state
		table.Splits = nil
		for _, split := range t.splits {
			if !split.isDecided() && len(split.candidates) > 0 {
				table.Splits = append(table.Splits, split.candidates[len(split.candidates)-1])
			} else {
				table.Splits = append(table.Splits, split.SyncSplit)
			}
		}
		state.Tables = append(state.Tables, table)
	}
	for _, name := range r.names[len(r.tables):] {
		if staged := r.staged[dataset.ToRecordedName(name)]; staged != nil {
			state.Tables = append(state.Tables, *staged)
		}
	}
	return r.transaction.WriteCheckpoint(state)
}

// saveProgress writes a last checkpoint after a failure.
func (r *syncRun) saveProgress() {
	r.close()
	_ = r.transaction.WaitForFiles() // a file that failed is left out
	if err := r.writeCheckpoint(); err != nil {
		r.Logger.Info("cannot write the checkpoint", "error", err)
	}
}
