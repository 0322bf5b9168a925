package export

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/export/storage"
)

// A syncCommit collects what a sync's commit changes.
type syncCommit struct {
	*syncRun
	manifest  *dataset.Manifest
	documents []dataset.Document
	stale     []dataset.FileEntry
	foreign   []string
	result    SyncResult
}

func (r *syncRun) commit(ctx context.Context, manifest *dataset.Manifest) (SyncResult, error) {
	layout := r.getLayout(false)
	r.close()
	if err := r.transaction.WaitForFiles(); err != nil {
		return SyncResult{}, driver.Classify(ErrDestination, err)
	}
	manifest.Sync = &dataset.SyncState{Database: r.database, HasLog: r.tableFormat != nil}
	c := &syncCommit{syncRun: r, manifest: manifest}
	for _, t := range r.tables {
		if err := c.addTable(ctx, t); err != nil {
			return SyncResult{}, t.wrapError(ErrDestination, err)
		}
	}
	hasCursor := slices.ContainsFunc(r.tables, func(t *syncTable) bool { return t.cursor != nil })
	if err := r.checkNotEmpty(manifest.Rows); err != nil && !hasCursor {
		return SyncResult{}, err
	}
	c.result.Result = newResult(manifest, r.transaction.URLPrefix+r.transaction.GetRoot())
	err := c.addOtherTables(ctx, layout)
	if err == nil {
		err = r.transaction.Commit(ctx, manifest, c.documents, c.stale)
	}
	if err != nil {
		return SyncResult{}, driver.Classify(ErrDestination, err)
	}
	if len(c.foreign) > 0 {
		r.notify("the table directories have files that millrace did not write, which readers may include: " +
			driver.SummarizeNames(c.foreign))
	}
	return c.result, nil
}

func (c *syncCommit) addTable(ctx context.Context, t *syncTable) error {
	entry := t.getManifestTable()
	var hash record.ContentHash
	var files []dataset.FileEntry
	isKept, isReferenced := map[*dataset.File]bool{}, map[string]bool{}
	for _, split := range t.splits {
		hash.AddHash(split.Hash)
		for _, file := range split.Files {
			files, isReferenced[file.Entry.Path] = append(files, file.Entry), true
			entry.Rows += file.Entry.Rows
			entry.Bytes += file.Entry.Bytes
			if !file.IsStaged() {
				isKept[file] = true
				c.result.Kept.addFile(file.Entry)
				continue
			}
			c.result.Written.addFile(file.Entry)
			if len(split.newFiles) == 0 || !slices.Contains(split.newFiles, file) {
				c.result.Resumed.addFile(file.Entry)
			}
		}
	}
	if t.cursor == nil {
		entry.ContentHash = hash.String()
		c.countRemoved(t.committed, isKept)
	}
	c.manifest.AddTable(entry)
	c.manifest.Files = append(c.manifest.Files, files...)
	c.manifest.Sync.Tables = append(c.manifest.Sync.Tables, t.state)
	if c.tableFormat != nil {
		if err := c.addLogCommit(ctx, t, files, isReferenced); err != nil {
			return err
		}
	}
	stale, foreign := t.listing.FindUnreferenced(isReferenced)
	c.stale = append(c.stale, stale...)
	for _, path := range foreign {
		c.foreign = append(c.foreign, c.transaction.GetRoot()+path)
	}
	if t.committed == nil && c.tableFormat == nil {
		earlier, _ := t.listing.FindUnreferenced(nil)
		for _, file := range earlier {
			c.result.Removed.addFile(file)
		}
	}
	return nil
}

// countRemoved counts the files of a committed table, which may be nil, that are not kept.
func (c *syncCommit) countRemoved(committed *dataset.SyncTable, isKept map[*dataset.File]bool) {
	if committed == nil {
		return
	}
	for _, split := range committed.Splits {
		for _, file := range split.Files {
			if !isKept[file] {
				c.result.Removed.addFile(file.Entry)
			}
		}
	}
}

// addLogCommit adds the table format's changes, and marks the files that it retains in isReferenced.
func (c *syncCommit) addLogCommit(
	ctx context.Context, t *syncTable, files []dataset.FileEntry, isReferenced map[string]bool,
) error {
	prefix := t.state.Directory + "/"
	logged := dataset.LoggedTable{
		Store:       c.transaction.Store,
		Directory:   c.transaction.GetRoot() + prefix,
		Existing:    map[string]storage.FileInfo{},
		Encoding:    t.encoding,
		ColumnNames: record.GetNames(t.columns), IsAppend: t.cursor != nil && t.committed != nil,
	}
	for path, info := range t.listing {
		logged.Existing[strings.TrimPrefix(path, prefix)] = info
	}
	if t.partitions != nil {
		logged.PartitionColumns = t.partitions.Columns
		for _, column := range t.partitions.Columns {
			if !slices.Contains(logged.ColumnNames, column.Name) {
				logged.ColumnNames = append(logged.ColumnNames, column.Name)
			}
		}
	}
	for _, file := range files {
		file.Path = strings.TrimPrefix(file.Path, prefix)
		logged.Files = append(logged.Files, file)
	}
	commit, err := c.tableFormat.PrepareCommit(ctx, logged)
	if err != nil {
		return err
	}
	for _, document := range commit.Documents {
		document.Path = prefix + document.Path
		c.documents = append(c.documents, document)
	}
	for _, path := range commit.Retained {
		isReferenced[prefix+path] = true
	}
	for _, path := range commit.Expired {
		c.stale = append(c.stale, t.listing.NewStaleEntry(prefix+path))
	}
	return nil
}

// addOtherTables keeps the committed tables that are not in this job, or with Prune deletes their files.
func (c *syncCommit) addOtherTables(ctx context.Context, layout dataset.Layout) error {
	if c.transaction.Previous == nil {
		return nil
	}
	others := maps.Clone(c.committed)
	for _, t := range c.tables {
		delete(others, t.state.GetName())
	}
	var kept, pruned []string
	for _, entry := range c.transaction.Previous.Tables {
		state := others[entry.GetName()]
		if state == nil {
			continue
		}
		if c.Prune && layout.IsInScope(entry.GetName()) {
			c.countRemoved(state, nil)
			pruned = append(pruned, state.Directory)
			continue
		}
		entry.IsRetained = true
		c.manifest.AddTable(entry)
		c.manifest.Sync.Tables = append(c.manifest.Sync.Tables, *state)
		kept = append(kept, state.Directory)
	}
	if len(kept) > 0 && c.AllTables {
		c.notify("kept from an earlier sync, although this one did not select their tables: " +
			driver.SummarizeNames(kept) + "; if the tables were dropped, remove the files with Job.Prune")
	}
	listings, err := c.transaction.ListDirectories(ctx, pruned)
	if err != nil {
		return err
	}
	for i, listing := range listings {
		stale, _ := listing.FindUnreferenced(nil)
		for _, path := range slices.Sorted(maps.Keys(listing)) {
			if c.tableFormat != nil && c.tableFormat.IsLogFile(strings.TrimPrefix(path, pruned[i]+"/")) {
				stale = append(stale, listing.NewStaleEntry(path))
			}
		}
		c.stale = append(c.stale, stale...)
	}
	return nil
}
