package dataset

import (
	"context"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/storage"
)

// Layout describes the files that an export will write.
type Layout struct {
	Tables []driver.TableName
	// IsMultiTable is set if the job can select several tables, however many it found.
	IsMultiTable bool
	// AllTables is the job's. Schemas are those that it searched, or nil for all.
	AllTables bool
	Schemas   []string
	// Prune removes the earlier files of tables in Schemas that are not in Tables.
	// They stay by default, because a revoked grant or a wrong database also hides a table.
	Prune bool
	// IsExcluded reports whether the job omits a table on purpose. Prune keeps its files.
	IsExcluded func(driver.TableName) bool
	// IsSplit is set if a limit on rows or bytes can give a table several files.
	IsSplit bool
	// IsPartitioned is set if files have partition directories.
	IsPartitioned bool
	// Extension is the format's, for partitioned files if the pattern has none.
	Extension string
}

// A FileSpec identifies a data file.
type FileSpec struct {
	Table int
	// Partition is a relative directory, or "".
	Partition string
	// Index counts the files of one table and partition from 0.
	Index int
}

// A Transaction is the output of one export. It ends with Close, whether or not Commit succeeded.
type Transaction struct {
	stager
	layout   Layout
	pattern  pattern
	metadata metadataNames
	isSet    bool
	// copy is the manifest that the user named, unless it is the set's own.
	copy *manifestCopy

	previous  []Table
	usedNames map[string]bool // absolute and case-folded
	// firstFiles has each earlier table's first file, whose permissions its new files get.
	firstFiles             map[driver.TableName]string
	findMostRestrictedFile func() string
	onlyFile               *File // staged by Begin if the output is one file
	isJournaled            bool
}

// Begin starts an export's transaction. It fails for most outputs that cannot be
// written, before the database does any work.
func Begin(ctx context.Context, target *Target, layout Layout) (*Transaction, error) {
	t := &Transaction{stager: stager{Target: target}, layout: layout, usedNames: map[string]bool{}}
	if err := t.begin(ctx); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Transaction) begin(ctx context.Context) (err error) {
	t.isSet = t.layout.IsMultiTable || t.layout.IsSplit || t.layout.IsPartitioned || HasTablePlaceholder(t.Name)
	isStream := t.isStream(t.Name)
	if t.isSet && isStream {
		return ErrSetToStream
	}
	if t.pattern, err = parsePattern(t.Name, t.layout); err != nil {
		return err
	}
	t.metadata = getMetadataNames(t.Name)
	t.root = t.metadata.root
	if err := t.beginManifests(ctx); err != nil {
		return err
	}
	t.hasChecksum = t.isSet || t.copy != nil
	if t.isSet || t.copy != nil && !isStream && !t.isStream(t.copy.Name) {
		t.journalName = t.metadata.journal
	}
	if !t.isSet {
		t.onlyFile, err = t.CreateFile(ctx, FileSpec{})
	}
	return err
}

// beginManifests checks that the manifests can be written, and reads the previous one.
func (t *Transaction) beginManifests(ctx context.Context) error {
	if err := checkPlaceholders(t.Manifest); err != nil {
		return err
	}
	var names []string
	if t.isSet {
		names = append(names, t.metadata.manifest)
	}
	copyPath, isCopyStream := t.resolveName(t.Manifest)
	if ownPath, _ := t.resolveName(t.metadata.manifest); t.Manifest != "" && (!t.isSet || copyPath != ownPath) {
		t.copy = &manifestCopy{Name: t.Manifest, PathPrefix: t.getPathPrefix(t.Manifest)}
		if isCopyStream {
			t.usedNames[foldName(copyPath)] = true
		} else {
			names = append(names, t.Manifest)
			if _, ok := t.Store.(FileSystem); ok {
				t.copy.Name = copyPath // for a recovery from another working directory
			}
		}
	}
	for _, name := range names {
		if err := t.reserveName(name); err != nil {
			return err
		}
		if err := t.checkWritable(ctx, name); err != nil {
			return err
		}
	}
	if len(names) == 0 {
		return nil
	}
	previous, records, err := t.readRecords(ctx, names[0])
	if err != nil {
		return err
	}
	t.previous, t.firstFiles = previous, map[driver.TableName]string{}
	for _, r := range slices.Backward(records) {
		t.firstFiles[r.GetTableName()] = t.root + r.Path
	}
	if fileSystem, ok := t.Store.(FileSystem); ok {
		t.findMostRestrictedFile = sync.OnceValue(func() string {
			return fileSystem.FindMostRestricted(slices.Sorted(maps.Values(t.firstFiles)))
		})
	}
	return nil
}

// getPathPrefix returns the data directory relative to a manifest's directory.
// It is absolute if the manifest or the output is a stream.
func (t *Transaction) getPathPrefix(manifestName string) string {
	fileInRoot, _ := t.resolveName(t.root + "file")
	root := path.Dir(fileInRoot)
	manifestPath, isStream := t.resolveName(manifestName)
	if !isStream && !t.isStream(t.Name) {
		if relative, err := filepath.Rel(path.Dir(manifestPath), root); err == nil {
			return filepath.ToSlash(relative)
		}
	}
	return root
}

func (t *Transaction) reserveName(name string) error {
	absolute, _ := t.resolveName(name)
	key := foldName(absolute)
	if t.usedNames[key] {
		return driver.NewUsageError("", "two files of the export have the name %s", t.URLPrefix+name).
			WithHint("change the name of the output or of the manifest")
	}
	t.usedNames[key] = true
	return nil
}

// IsStream reports whether the output is written directly, so that a failure cannot discard it.
func (t *Transaction) IsStream() bool { return t.isStream(t.Name) }

// HasManifest reports whether the commit writes a manifest.
func (t *Transaction) HasManifest() bool { return t.hasChecksum }

// GetPreviousTables returns the tables that earlier exports to this output recorded.
func (t *Transaction) GetPreviousTables() []Table { return t.previous }

// CreateFile stages a data file. Several may be open at once.
func (t *Transaction) CreateFile(ctx context.Context, spec FileSpec) (*File, error) {
	if t.onlyFile != nil {
		return t.onlyFile, nil
	}
	table := t.layout.Tables[spec.Table]
	entry := FileEntry{Path: t.pattern.getPath(spec), Schema: table.Schema, Table: table.Name}
	if t.hasChecksum && spec.Partition == "" { // partition directories may differ in case alone
		if err := t.reserveName(t.root + entry.Path); err != nil {
			return nil, err
		}
	}
	permissionsFrom, ok := t.firstFiles[ToRecordedName(table)]
	if !ok && t.findMostRestrictedFile != nil {
		permissionsFrom = t.findMostRestrictedFile()
	}
	return t.createFile(ctx, entry, permissionsFrom)
}

// Commit publishes the files, all of which must be closed, and completes manifest
// with them. Once it has begun to publish, it ignores the end of ctx.
func (t *Transaction) Commit(ctx context.Context, manifest *Manifest) error {
	if err := t.waitForFiles(); err != nil {
		return err
	}
	manifest.Version, manifest.Finished = manifestVersion, FormatTime(time.Now())
	manifest.Pattern = path.Clean(t.pattern.relative)
	j := &journal{IsCommitted: true, Manifest: manifest, HasOwnManifest: t.isSet}
	for _, file := range t.files {
		manifest.Files = append(manifest.Files, file.Entry)
		j.Staged = append(j.Staged, stagedEntry{Path: file.Entry.Path, Token: file.token})
	}
	var err error
	if t.journalName == "" {
		err = t.commitSingleFile(ctx, j)
	} else {
		if t.copy != nil && !t.isStream(t.copy.Name) {
			j.Copy = t.copy
		}
		err = t.commitWithJournal(ctx, j)
	}
	if err != nil || t.copy == nil || j.Copy != nil {
		return err
	}
	// Either the manifest or the output is a stream, which no journal can recover.
	err = t.writeManifests(context.WithoutCancel(ctx), t.metadata, &journal{Manifest: manifest, Copy: t.copy})
	return errors.Join(err, t.flush())
}

func (t *Transaction) commitSingleFile(ctx context.Context, j *journal) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if err := t.retry(ctx, func() error { return t.publishFiles(ctx, t.metadata, j) }); err != nil {
		return err
	}
	t.files = nil
	return t.flush()
}

func (t *Transaction) commitWithJournal(ctx context.Context, j *journal) error {
	lock, err := storage.AcquireLock(ctx, t.Store, t.metadata.manifest, t.Logger)
	if err != nil {
		return err
	}
	defer lock.Release()
	lockContext := lock.GetContext()
	// Another export may have been killed since this one began.
	superseded, err := t.recoverLocked(lockContext, t.metadata)
	if err == nil {
		superseded = nil
	} else if !errors.Is(err, errStagedFileLost) {
		return err
	}
	var cleanup cleanupPlan
	if t.isSet {
		if cleanup, err = t.planCleanup(ctx, j.Manifest.Files, superseded); err != nil {
			return err
		}
		j.Stale = cleanup.stale
		if cleanup.hasLedger || len(cleanup.retained) > 0 {
			ledger := Ledger{Pattern: j.Manifest.Pattern, Files: cleanup.retained}
			j.Ledger = &ledgerFile{Ledger: ledger, Tables: cleanup.retainedTables}
		}
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}

	t.isJournaled = true
	if err := t.writeJournal(lockContext, t.metadata, j); err != nil {
		// The journal may exist although the write failed. The staged files must outlive it.
		if superseded != nil || t.Store.Delete(lockContext, t.metadata.journal, storage.Condition{}) != nil {
			return t.newPendingError(err)
		}
		t.isJournaled = false
		return err
	}
	if superseded != nil {
		t.discardJournalFiles(lockContext, t.root, superseded.Staged)
	}
	if err := t.applyJournal(lockContext, t.metadata, j); err != nil {
		return err
	}
	t.reportCleanup(cleanup)
	return nil
}

// Close discards the staged files, unless a journal refers to them.
func (t *Transaction) Close() { t.discardFiles(func(*File) bool { return t.isJournaled }) }
