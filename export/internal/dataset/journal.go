package dataset

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/storage"
)

const journalVersion = 1

// retryDelays are the waits between attempts to write or apply a journal.
var retryDelays = []time.Duration{100 * time.Millisecond, time.Second}

// errStagedFileLost means that a commit can never be completed.
var errStagedFileLost = errors.New("its staged data no longer exists")

// A journal has everything that a commit changes. Applying it is idempotent.
// Paths are relative to its directory, so that it survives a move.
type journal struct {
	Version int `json:"version"`
	// IsCommitted is false in the checkpoint of a running sync, which is never applied.
	IsCommitted bool          `json:"committed"`
	Staged      []stagedEntry `json:"staged"`
	Documents   []Document    `json:"documents,omitempty"`
	Manifest    *Manifest     `json:"manifest"`
	// HasOwnManifest is false for a single file, whose only manifest is Copy.
	HasOwnManifest bool          `json:"own_manifest,omitzero"`
	Copy           *manifestCopy `json:"copy,omitzero"`
	// Ledger is the new content of the ledger. It is nil if there is no ledger to update.
	Ledger *ledgerFile `json:"ledger,omitzero"`
	// Stale files are deleted if their metadata still matches.
	Stale []FileEntry `json:"stale,omitempty"`
}

type stagedEntry struct {
	Path  string `json:"path"`
	Token string `json:"token"`
}

// A Document is a small file, such as an entry of a table format's log, that a
// commit writes after it has published the data files.
type Document struct {
	Path    string `json:"path"`
	Content []byte `json:"content"`
	// IsImmutable is set if the commit must fail when the file exists with other content.
	IsImmutable bool `json:"immutable,omitzero"`
}

// A manifestCopy is a manifest at a name that the user chose.
type manifestCopy struct {
	Name string `json:"name"`
	// PathPrefix leads from its directory to that of the data files.
	PathPrefix string `json:"path_prefix"`
}

// metadataNames are the names of a dataset's own files.
type metadataNames struct {
	root                      string
	manifest, ledger, journal string
}

func newMetadataNames(root, stem string) metadataNames {
	stem = root + stem
	return metadataNames{root: root, manifest: stem + ".manifest", ledger: stem + ".ledger", journal: stem + ".journal"}
}

// readJournal returns nil if there is no journal.
func (t *Target) readJournal(ctx context.Context, names metadataNames) (*journal, error) {
	data, _, err := storage.ReadFile(ctx, t.Store, names.journal)
	if storage.IsNotExist(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	j := new(journal)
	if err = json.Unmarshal(data, j); err == nil {
		err = j.validate()
	}
	if err != nil {
		return nil, driver.NewDestinationError(driver.CodeCorrupt, "invalid journal %s: %w",
			t.URLPrefix+names.journal, err).
			WithHint("use the version of millrace that wrote it, or delete it and export again")
	}
	return j, nil
}

func (j *journal) validate() error {
	if j.Version != journalVersion || j.Manifest == nil {
		return fmt.Errorf("version %d is not supported, or the manifest is missing", j.Version)
	}
	var paths []string
	for _, entry := range j.Staged {
		paths = append(paths, entry.Path)
	}
	for _, document := range j.Documents {
		paths = append(paths, document.Path)
	}
	for _, entry := range j.Stale {
		paths = append(paths, entry.Path)
	}
	if index := slices.IndexFunc(paths, func(path string) bool { return !filepath.IsLocal(path) }); index >= 0 {
		return fmt.Errorf("path %q is outside the output directory", paths[index])
	}
	return nil
}

// writeJournal makes j, and the staged files that it lists, durable.
func (t *Target) writeJournal(ctx context.Context, names metadataNames, j *journal) error {
	j.Version = journalVersion
	data := encodeJSON(j)
	// A failed flush is not retried: the system reports a lost write only once.
	if err := t.flush(); err != nil {
		return err
	}
	if err := t.retry(
		ctx,
		func() error { return t.putMetadata(ctx, names.journal, data, names.manifest) },
	); err != nil {
		return err
	}
	return t.flush()
}

// retry repeats an idempotent operation until it succeeds or cannot.
func (t *Target) retry(ctx context.Context, operation func() error) error {
	err := operation()
	for _, delay := range retryDelays {
		if err == nil || errors.Is(err, errStagedFileLost) || errors.Is(err, driver.ErrUsage) {
			break
		}
		t.Logger.Info("retrying a step of the commit", "error", err)
		select {
		case <-ctx.Done():
			return err
		case <-time.After(delay):
		}
		err = operation()
	}
	return err
}

// applyJournal completes the commit that j records. ctx is the lock's.
func (t *Target) applyJournal(ctx context.Context, names metadataNames, j *journal) error {
	for _, step := range []func(context.Context, metadataNames, *journal) error{
		t.publishFiles, t.writeDocuments, t.writeManifests, t.deleteStaleFiles,
	} {
		err := t.retry(ctx, func() error { return step(ctx, names, j) })
		if err == nil {
			err = t.flush()
		}
		if err != nil {
			return t.newPendingError(err)
		}
	}
	if err := t.retry(
		ctx,
		func() error { return t.Store.Delete(ctx, names.journal, storage.Condition{}) },
	); err != nil {
		return t.newPendingError(err)
	}
	return t.flush()
}

func (t *Target) newPendingError(err error) error {
	output := t.URLPrefix + t.Name
	if errors.Is(err, errStagedFileLost) {
		return driver.NewDestinationError(driver.CodeCorrupt, "cannot complete the commit to %s: %w", output, err).
			WithHint("the files may be a mix of old and new; run the job again")
	}
	pending := driver.NewDestinationError(driver.CodeCommitPending, "the commit to %s is not finished: %w", output, err)
	pending.Retryable = driver.IsRetryable(err)
	return pending.WithHint("no data is lost, but the files may be a mix of old and new; "+
		"once the cause is fixed, run export.Recover %q or the job again", output)
}

// publishFiles publishes the staged files, and records their metadata in j.Manifest.
func (t *Target) publishFiles(ctx context.Context, names metadataNames, j *journal) error {
	entries := make(map[string]*FileEntry, len(j.Manifest.Files))
	for i := range j.Manifest.Files {
		entries[j.Manifest.Files[i].Path] = &j.Manifest.Files[i]
	}
	return forEach(ctx, len(j.Staged), func(index int) error {
		staged := j.Staged[index]
		name := names.root + staged.Path
		info, err := t.Store.Publish(ctx, storage.StagedFile{Name: name, Token: staged.Token})
		if storage.IsNotExist(err) {
			return fmt.Errorf("cannot publish %s: %w", t.URLPrefix+name, errStagedFileLost)
		} else if err != nil {
			return err
		}
		t.Logger.Info("published file", "name", t.URLPrefix+name, "bytes", info.Size)
		if entry := entries[staged.Path]; entry != nil {
			entry.ETag = info.ETag
			if j.Manifest.Sync != nil && info.ETag == "" {
				entry.Modified = info.ModTime.UTC()
			}
		}
		return nil
	})
}

func (t *Target) writeDocuments(ctx context.Context, names metadataNames, j *journal) error {
	for _, document := range j.Documents {
		name := names.root + document.Path
		_, err := t.Store.Put(ctx, name, document.Content, storage.Condition{IfAbsent: document.IsImmutable})
		if errors.Is(err, errors.ErrUnsupported) {
			_, err = t.Store.Put(ctx, name, document.Content, storage.Condition{})
		}
		if errors.Is(err, storage.ErrConditionFailed) {
			var existing []byte
			existing, _, err = storage.ReadFile(ctx, t.Store, name)
			if err == nil && !bytes.Equal(existing, document.Content) {
				err = fmt.Errorf("another writer created %s: %w", t.URLPrefix+name, errStagedFileLost)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Target) writeManifests(ctx context.Context, names metadataNames, j *journal) (err error) {
	switch {
	case j.Ledger == nil:
	case len(j.Ledger.Files) == 0:
		err = t.Store.Delete(ctx, names.ledger, storage.Condition{})
	default:
		err = t.putMetadata(ctx, names.ledger, encodeJSON(j.Ledger), names.manifest)
	}
	if err == nil && j.HasOwnManifest {
		_, err = t.Store.Put(ctx, names.manifest, encodeJSON(j.Manifest), storage.Condition{})
	}
	if err == nil && j.Copy != nil {
		data := encodeJSON(j.Manifest.addPathPrefix(j.Copy.PathPrefix))
		_, err = t.Store.Put(ctx, j.Copy.Name, data, storage.Condition{})
	}
	return err
}

// deleteStaleFiles skips a file that has changed since it was found to be stale.
// On a case-insensitive file system, that includes one that a new file replaced.
func (t *Target) deleteStaleFiles(ctx context.Context, names metadataNames, j *journal) error {
	return forEach(ctx, len(j.Stale), func(index int) error {
		name := names.root + j.Stale[index].Path
		info, err := t.Store.Stat(ctx, name)
		if storage.IsNotExist(err) {
			return nil
		}
		if err != nil || !j.Stale[index].MatchesMetadata(info) {
			return err
		}
		t.Logger.Info("deleting stale file", "name", t.URLPrefix+name)
		return t.Store.Delete(ctx, name, storage.Condition{})
	})
}

// newStaleEntry returns entry with the metadata that the file must still have when it is deleted.
func newStaleEntry(entry FileEntry, info storage.FileInfo) FileEntry {
	entry.Bytes, entry.ETag, entry.Modified = info.Size, info.ETag, info.ModTime.UTC()
	return entry
}
