package dataset

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/storage"
)

// A SyncTransaction is the output of one sync. It holds the output's lock, and
// ends with Close, whether or not Commit succeeded.
type SyncTransaction struct {
	stager
	metadata metadataNames
	isDryRun bool
	lock     storage.Lock // nil in a dry run

	// Previous is the committed manifest. It is nil if there is none or it is damaged.
	Previous *Manifest
	// Checkpoint has the splits that a failed run staged. It is nil if there is none.
	Checkpoint *Manifest
	// inherited are the staged files in the journal that this run found.
	inherited  []stagedEntry
	hasJournal bool
	// isReferenced has the tokens that the latest journal may refer to.
	isReferenced map[string]bool
	isCommitting bool
}

// BeginSync locks target, completes any interrupted commit, and reads the state.
// In a dry run nothing is locked or written.
func BeginSync(ctx context.Context, target *Target, isDryRun bool) (*SyncTransaction, error) {
	if err := checkPlaceholders(target.Name); err != nil {
		return nil, err
	}
	if target.Name == "" && target.URLPrefix == "" || target.isStream(target.Name) || target.Manifest != "" {
		return nil, driver.NewUsageError("Path.Name", "the output of a sync is a directory, which has its own manifest")
	}
	t := &SyncTransaction{metadata: getSyncMetadataNames(target.Name), isDryRun: isDryRun}
	t.Target, t.root, t.journalName, t.hasChecksum = target, t.metadata.root, t.metadata.journal, true
	t.isReferenced = map[string]bool{}
	if isDryRun {
		t.Target = &Target{Location: target.Location, Notice: target.Notice, Logger: target.Logger}
		t.Store = dryRunStore{target.Store}
	} else {
		lock, err := storage.AcquireLock(ctx, t.Store, t.metadata.manifest, t.Logger)
		if err != nil {
			return nil, err
		}
		t.lock = lock
	}
	if err := t.readState(ctx); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// GetRoot returns the output directory's name, which is "" or ends in a slash.
func (t *SyncTransaction) GetRoot() string { return t.root }

func (t *SyncTransaction) readState(ctx context.Context) error {
	j, err := t.readJournal(ctx, t.metadata)
	if typed, ok := errors.AsType[*driver.Error](err); ok && typed.Code == driver.CodeCorrupt {
		// Every file is checked against the manifest, so the journal is not needed.
		t.Notice("ignoring " + typed.Err.Error())
		t.hasJournal = true
	} else if err != nil {
		return err
	}
	if j != nil {
		if err := t.useJournal(j); err != nil {
			return err
		}
	}
	data, _, err := storage.ReadFile(ctx, t.Store, t.metadata.manifest)
	if storage.IsNotExist(err) {
		return nil
	} else if err != nil {
		return err
	}
	manifest := new(Manifest)
	err = json.Unmarshal(data, manifest)
	if manifest.Sync != nil && manifest.Sync.Version > syncVersion {
		return driver.NewDestinationError(driver.CodeUnsupported, "%s has state version %d, and this millrace reads %d",
			t.URLPrefix+t.metadata.manifest, manifest.Sync.Version, syncVersion).WithHint("upgrade millrace")
	}
	if err == nil {
		err = t.loadManifest(manifest, nil)
	}
	if err != nil {
		t.Notice(fmt.Sprintf("the state in %s is damaged, so all files are rebuilt: %v",
			t.URLPrefix+t.metadata.manifest, err))
		return nil
	}
	t.Previous = manifest
	return nil
}

func (t *SyncTransaction) loadManifest(manifest *Manifest, tokens map[string]string) error {
	if err := manifest.linkFiles(&t.stager, tokens); err != nil {
		return err
	}
	if manifest.Sync.Checksum != manifest.computeChecksum() {
		return errors.New("its checksum does not match")
	}
	return nil
}

// useJournal applies a committed journal, or loads a checkpoint.
func (t *SyncTransaction) useJournal(j *journal) error {
	if j.IsCommitted && t.isDryRun {
		return t.newPendingError(errors.New("a dry run cannot complete it"))
	}
	if j.IsCommitted {
		err := t.applyJournal(t.lock.GetContext(), t.metadata, j)
		if err == nil {
			t.Notice("completed an interrupted commit to " + t.URLPrefix + t.Name)
		}
		if !errors.Is(err, errStagedFileLost) {
			return err
		}
		t.Notice("an interrupted commit cannot be completed, so its files are written again")
	}
	t.hasJournal, t.inherited = true, j.Staged
	tokens := make(map[string]string, len(j.Staged))
	for _, entry := range j.Staged {
		tokens[entry.Path], t.isReferenced[entry.Token] = entry.Token, true
	}
	if !j.IsCommitted && t.loadManifest(j.Manifest, tokens) == nil {
		t.Checkpoint = j.Manifest
	}
	return nil
}

// ListDirectories returns the files in each of the table directories, by their paths in the output.
func (t *SyncTransaction) ListDirectories(ctx context.Context, directories []string) ([]Listing, error) {
	listings := make([]Listing, len(directories))
	return listings, forEach(ctx, len(directories), func(index int) error {
		listings[index] = Listing{}
		for info, err := range t.Store.List(ctx, t.root+directories[index]+"/") {
			if err != nil {
				return err
			}
			listings[index][strings.TrimPrefix(info.Name, t.root)] = info
		}
		return nil
	})
}

// A Listing has the files of a table directory, by their paths in the output.
type Listing map[string]storage.FileInfo

// IsIntact reports whether a committed file exists and is unchanged.
func (l Listing) IsIntact(file *File) bool {
	info, exists := l[file.Entry.Path]
	return exists && file.Entry.MatchesMetadata(info)
}

// FindUnreferenced returns the sync's files that are not in referenced, and the
// paths of any other files that a reader of the directory would see.
func (l Listing) FindUnreferenced(referenced map[string]bool) (stale []FileEntry, foreign []string) {
	for _, path := range slices.Sorted(maps.Keys(l)) {
		switch {
		case referenced[path]:
		case isSyncFile(path):
			stale = append(stale, l.NewStaleEntry(path))
		case !isHidden(path):
			foreign = append(foreign, path)
		}
	}
	return stale, foreign
}

// NewStaleEntry returns the entry that makes a commit delete a listed file.
func (l Listing) NewStaleEntry(path string) FileEntry {
	return newStaleEntry(FileEntry{Path: path}, l[path])
}

// isHidden reports whether readers of the first directory in path skip the file.
func isHidden(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/")[1:], func(name string) bool {
		return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
	})
}

// CheckStaged reports whether all files of a checkpoint's split can still be published.
func (t *SyncTransaction) CheckStaged(ctx context.Context, split *SyncSplit) bool {
	return nil == forEach(ctx, len(split.Files), func(index int) error {
		return t.Store.CheckStaged(ctx, split.Files[index].getStagedFile())
	})
}

// CreateFile stages a data file. permissionsFrom is the path of an earlier file of its table, or "".
func (t *SyncTransaction) CreateFile(ctx context.Context, entry FileEntry, permissionsFrom string) (*File, error) {
	if permissionsFrom != "" {
		permissionsFrom = t.root + permissionsFrom
	}
	return t.createFile(ctx, entry, permissionsFrom)
}

// newJournal returns the journal of a manifest, to which it adds the files of its splits.
func (t *SyncTransaction) newJournal(manifest *Manifest) *journal {
	j := &journal{Manifest: manifest, HasOwnManifest: true}
	manifest.Version, manifest.Sync.Version, manifest.Files = manifestVersion, syncVersion, nil
	for _, table := range manifest.Sync.Tables {
		for _, split := range table.Splits {
			split.Paths = nil
			for _, file := range split.Files {
				split.Paths = append(split.Paths, file.Entry.Path)
				manifest.Files = append(manifest.Files, file.Entry)
				if file.token != "" {
					j.Staged = append(j.Staged, stagedEntry{Path: file.Entry.Path, Token: file.token})
					t.isReferenced[file.token] = true
				}
			}
		}
	}
	manifest.Sync.Checksum = manifest.computeChecksum()
	return j
}

// WriteCheckpoint records the splits in state whose files are all staged and
// durable, so that the next run can reuse them. It does not modify state.
func (t *SyncTransaction) WriteCheckpoint(state SyncState) error {
	if t.isDryRun || t.isCommitting {
		return nil
	}
	t.mu.Lock()
	state.Tables = slices.Clone(state.Tables)
	for i := range state.Tables {
		splits := slices.Clone(state.Tables[i].Splits)
		for k, split := range splits {
			if len(split.Files) == 0 || slices.ContainsFunc(split.Files, func(f *File) bool { return f.token == "" }) {
				splits[k] = &SyncSplit{Split: split.Split, IsPlaceholder: split.IsPlaceholder}
			}
		}
		state.Tables[i].Splits = splits
	}
	j := t.newJournal(&Manifest{Sync: &state})
	t.mu.Unlock()
	if len(j.Staged) == 0 {
		return nil
	}
	t.hasJournal = true
	return t.writeJournal(t.lock.GetContext(), t.metadata, j)
}

// WaitForFiles returns once all closed files are durable.
func (t *SyncTransaction) WaitForFiles() error { return t.waitForFiles() }

// Commit publishes the staged files of manifest's splits, writes documents, and
// deletes stale. Once it has begun to publish, it ignores the end of ctx.
func (t *SyncTransaction) Commit(
	ctx context.Context,
	manifest *Manifest,
	documents []Document,
	stale []FileEntry,
) error {
	if err := cmp.Or(t.waitForFiles(), context.Cause(ctx)); err != nil {
		return err
	}
	manifest.Finished = FormatTime(time.Now())
	j := t.newJournal(manifest)
	j.IsCommitted, j.Documents, j.Stale = true, documents, stale
	if t.isDryRun {
		return nil
	}
	ctx = t.lock.GetContext()
	if !t.hasJournal && len(j.Staged)+len(documents)+len(stale) == 0 {
		err := t.retry(ctx, func() error { return t.writeManifests(ctx, t.metadata, j) })
		return errors.Join(err, t.flush())
	}
	t.isCommitting = true
	if err := t.writeJournal(ctx, t.metadata, j); err != nil {
		return t.newPendingError(err) // the journal may exist although the write failed
	}
	clear(t.isReferenced)
	for _, entry := range j.Staged {
		t.isReferenced[entry.Token] = true
	}
	t.discardJournalFiles(ctx, t.root, slices.DeleteFunc(t.inherited, func(entry stagedEntry) bool {
		return t.isReferenced[entry.Token]
	}))
	return t.applyJournal(ctx, t.metadata, j)
}

// Close discards the staged files that no journal refers to, and releases the lock.
func (t *SyncTransaction) Close() {
	t.discardFiles(func(file *File) bool { return t.isReferenced[file.token] })
	if t.lock != nil {
		t.lock.Release()
	}
}

// IsStaged reports whether a file of a sync is new, as opposed to committed by an earlier run.
func (f *File) IsStaged() bool {
	f.stager.mu.Lock()
	defer f.stager.mu.Unlock()
	return f.token != "" || f.writer != nil
}

// A dryRunStore reads from a store, and discards what is staged.
type dryRunStore struct{ storage.Store }

func (dryRunStore) Stage(context.Context, string, storage.StageOptions) (storage.Writer, error) {
	return dryRunWriter{}, nil
}

func (dryRunStore) Discard(context.Context, storage.StagedFile) error { return nil }

type dryRunWriter struct{}

func (dryRunWriter) Write(p []byte) (int, error) { return len(p), nil }
func (dryRunWriter) Finish() (storage.StagedFile, error) {
	return storage.StagedFile{Token: "dry run"}, nil
}
func (dryRunWriter) Abort() {}
