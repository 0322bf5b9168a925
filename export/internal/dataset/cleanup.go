package dataset

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"errors"
	"io"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/storage"
)

// A file is deleted only if a record shows that an export to the same pattern
// wrote it, and it is unchanged. The records are the manifest, and the ledger for
// the files of tables that were not in the last export.

// A fileRecord is an entry of a manifest, a ledger or a superseded journal.
type fileRecord struct {
	FileEntry
	recordedAt time.Time
	isInLedger bool
}

// A cleanupPlan says what happens to the files of earlier exports.
type cleanupPlan struct {
	stale    []FileEntry // to delete
	retained []FileEntry // of tables that are not in this job
	// retainedTables are the entries of those tables.
	retainedTables []Table
	hasLedger      bool
	// The rest are names for notices. modified files are stale but have changed.
	// For a job with AllTables, Prune would delete prunable files but not outOfScope ones.
	modified, prunable, outOfScope []string
}

// readRecords returns the tables and, for a set, the files that earlier exports wrote.
func (t *Transaction) readRecords(ctx context.Context, manifestName string) ([]Table, []fileRecord, error) {
	names := []string{manifestName}
	if t.isSet {
		names = append(names, t.metadata.ledger)
	}
	var tables []Table
	var records []fileRecord
	for _, name := range names {
		data, info, err := storage.ReadFile(ctx, t.Store, name)
		if storage.IsNotExist(err) || err != nil && !t.isSet { // a single file needs no permission to read
			continue
		} else if err != nil {
			return nil, nil, err
		}
		document := new(Manifest)
		if json.Unmarshal(data, document) != nil {
			continue
		}
		if !t.isSet {
			return document.Tables, nil, nil
		}
		if document.Pattern != path.Clean(t.pattern.relative) {
			continue
		}
		tables = append(tables, document.Tables...)
		for _, entry := range document.Files {
			if filepath.IsLocal(entry.Path) {
				record := fileRecord{FileEntry: entry, recordedAt: info.ModTime, isInLedger: name != manifestName}
				records = append(records, record)
			}
		}
	}
	return tables, records, nil
}

// planCleanup classifies the earlier files that are not among written. superseded
// is the journal of a commit that was only partly applied, or nil.
func (t *Transaction) planCleanup(ctx context.Context, written []FileEntry, superseded *journal) (cleanupPlan, error) {
	var plan cleanupPlan
	tables, records, err := t.readRecords(ctx, t.metadata.manifest)
	if err != nil {
		return plan, err
	}
	if superseded != nil {
		for _, entry := range slices.Concat(superseded.Manifest.Files, superseded.Stale) {
			records = append(records, fileRecord{FileEntry: entry})
		}
	}
	isWritten := make(map[string]bool, len(written))
	for _, entry := range written {
		isWritten[path.Clean(entry.Path)] = true
	}
	isInJob := make(map[driver.TableName]bool, len(t.layout.Tables))
	for _, table := range t.layout.Tables {
		isInJob[ToRecordedName(table)] = true
	}
	var candidates []fileRecord
	isSeen := map[FileEntry]bool{}
	for _, record := range records {
		plan.hasLedger = plan.hasLedger || record.isInLedger
		if isWritten[path.Clean(record.Path)] || isSeen[record.FileEntry] {
			continue
		}
		isSeen[record.FileEntry] = true
		isOtherTable := HasTablePlaceholder(t.Name) && !isInJob[record.GetTableName()]
		if isOtherTable && (!t.layout.Prune || !t.layout.IsInScope(record.GetTableName())) {
			t.retainFile(ctx, &plan, record.FileEntry)
		} else {
			candidates = append(candidates, record)
		}
	}
	isRetained := map[driver.TableName]bool{}
	for _, entry := range plan.retained {
		isRetained[entry.GetTableName()] = true
	}
	plan.retainedTables = slices.DeleteFunc(tables, func(table Table) bool { return !isRetained[table.GetName()] })
	return plan, t.findStaleFiles(ctx, &plan, candidates)
}

// IsInScope reports whether the job would have found a table if it existed.
func (l Layout) IsInScope(table driver.TableName) bool {
	return l.AllTables && (len(l.Schemas) == 0 || slices.Contains(l.Schemas, table.Schema)) && !l.IsExcluded(table)
}

// retainFile keeps the record of another table's file, unless the user has deleted the file.
func (t *Transaction) retainFile(ctx context.Context, plan *cleanupPlan, entry FileEntry) {
	if t.layout.AllTables {
		name := t.root + entry.Path
		if _, err := t.Store.Stat(ctx, name); storage.IsNotExist(err) {
			return
		}
		if t.layout.IsInScope(entry.GetTableName()) {
			plan.prunable = append(plan.prunable, name)
		} else {
			plan.outOfScope = append(plan.outOfScope, name)
		}
	}
	plan.retained = append(plan.retained, entry)
}

// findStaleFiles adds to plan the candidates that exist. One path may have several records.
func (t *Transaction) findStaleFiles(ctx context.Context, plan *cleanupPlan, candidates []fileRecord) error {
	infos, isUnchanged := make([]storage.FileInfo, len(candidates)), make([]bool, len(candidates))
	err := forEach(ctx, len(candidates), func(index int) (err error) {
		infos[index], isUnchanged[index], err = t.checkUnchanged(ctx, candidates[index])
		if storage.IsNotExist(err) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	isClassified := map[string]bool{}
	for i, record := range candidates {
		if isUnchanged[i] && !isClassified[record.Path] {
			isClassified[record.Path] = true
			plan.stale = append(plan.stale, newStaleEntry(record.FileEntry, infos[i]))
		}
	}
	for i, record := range candidates {
		if infos[i].Name != "" && !isClassified[record.Path] {
			isClassified[record.Path] = true
			plan.modified = append(plan.modified, t.root+record.Path)
		}
	}
	return nil
}

// checkUnchanged compares metadata where that is conclusive, and otherwise the checksum.
func (t *Transaction) checkUnchanged(ctx context.Context, record fileRecord) (storage.FileInfo, bool, error) {
	name := t.root + record.Path
	info, err := t.Store.Stat(ctx, name)
	if err != nil {
		return storage.FileInfo{}, false, err
	}
	if info.Size != record.Bytes || record.MatchesMetadata(info) {
		return info, info.Size == record.Bytes, nil
	}
	checksum, err := t.ComputeChecksum(ctx, name)
	if err != nil && info.ETag != "" && ctx.Err() == nil && !driver.IsRetryable(err) {
		// An object in an archive storage class cannot be read, and an old record has no ETag.
		return info, record.ETag == "" && !info.ModTime.After(record.recordedAt), nil
	}
	return info, checksum == record.SHA256, err
}

// ComputeChecksum returns the SHA-256 of a file, as a manifest records it.
func (t *Target) ComputeChecksum(ctx context.Context, name string) (string, error) {
	reader, _, err := t.Store.Open(ctx, name)
	if err != nil {
		return "", err
	}
	defer reader.Close()
	hash := sha256.New()
	for ctx.Err() == nil {
		if _, err := io.CopyN(hash, reader, 16<<20); errors.Is(err, io.EOF) {
			return hex.EncodeToString(hash.Sum(nil)), nil
		} else if err != nil {
			return "", err
		}
	}
	return "", context.Cause(ctx)
}

func (t *Transaction) reportCleanup(plan cleanupPlan) {
	var deleted []string
	for _, entry := range plan.stale {
		deleted = append(deleted, t.root+entry.Path)
	}
	report := func(names []string, prefix, suffix string) {
		if len(names) > 0 {
			t.Notice(prefix + driver.SummarizeNames(names) + suffix)
		}
	}
	report(deleted, "removed from an earlier export: ", "")
	report(plan.prunable, "kept from an earlier export, although this one did not find their tables: ",
		"; check the database and the grants, and if the tables were dropped, remove the files with Job.Prune")
	report(plan.outOfScope, "kept from an earlier export of other schemas or of excluded tables: ", "")
	report(plan.modified, "not part of this export, but kept because it changed after it was written: ", "")
}
