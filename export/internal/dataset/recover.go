package dataset

import (
	"context"
	"errors"

	"github.com/millrace/millrace/export/storage"
)

// Recover completes an interrupted commit of an export or a sync to target, and
// returns its manifest, or nil if there was none, and the directory of its paths.
func Recover(ctx context.Context, target *Target) (manifest *Manifest, root string, err error) {
	candidates := []metadataNames{getMetadataNames(target.Name)}
	if !hasPlaceholder(target.Name) {
		candidates = append(candidates, getSyncMetadataNames(target.Name))
	}
	for _, names := range candidates {
		if manifest, err := target.recoverIfPending(ctx, names); manifest != nil || err != nil {
			return manifest, names.root, err
		}
	}
	return nil, "", nil
}

// RecoverBeforeExport completes an interrupted commit to an export's target, if that is possible.
func RecoverBeforeExport(ctx context.Context, target *Target) error {
	if target.isStream(target.Name) {
		return nil
	}
	names := getMetadataNames(target.Name)
	if _, err := target.Store.Stat(ctx, names.journal); err != nil {
		// A single file needs no permission to read. A set checks again when it commits.
		return context.Cause(ctx)
	}
	_, err := target.recoverIfPending(ctx, names)
	if errors.Is(err, errStagedFileLost) {
		return nil // this export's commit replaces the incomplete one
	}
	return err
}

func (t *Target) recoverIfPending(ctx context.Context, names metadataNames) (*Manifest, error) {
	if j, err := t.readJournal(ctx, names); j == nil || !j.IsCommitted {
		return nil, err
	}
	lock, err := storage.AcquireLock(ctx, t.Store, names.manifest, t.Logger)
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	j, err := t.recoverLocked(lock.GetContext(), names)
	if err != nil || j == nil || !j.IsCommitted {
		return nil, err
	}
	return j.Manifest, nil
}

// recoverLocked applies the journal if there is a committed one, and returns the
// journal that it found, also with an error. The caller holds the lock.
func (t *Target) recoverLocked(ctx context.Context, names metadataNames) (*journal, error) {
	j, err := t.readJournal(ctx, names)
	if j == nil || !j.IsCommitted {
		return j, err
	}
	if err := t.applyJournal(ctx, names, j); err != nil {
		return j, err
	}
	t.Notice("completed an interrupted commit to " + t.URLPrefix + t.Name)
	return j, nil
}

// discardJournalFiles discards the staged files of a journal that has been superseded.
func (t *Target) discardJournalFiles(ctx context.Context, root string, entries []stagedEntry) {
	_ = forEach(ctx, len(entries), func(index int) error {
		return t.Store.Discard(ctx, storage.StagedFile{Name: root + entries[index].Path, Token: entries[index].Token})
	})
}
