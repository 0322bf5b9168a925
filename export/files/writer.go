package files

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/storage"
	"github.com/millrace/millrace/internal/stdio"
)

// syncInterval is how many bytes are written before a background sync starts, so
// that the final one has little to do. Only starting the kernel's write-back
// would leave the data in the cache of a virtual disk.
const syncInterval = 16 << 20

// Tests replace these calls to inject failures.
var (
	openUnnamed = openTemporary
	syncFile    = (*os.File).Sync
	closeFile   = (*os.File).Close
)

// A writer is the storage.Writer of one file or stream.
type writer struct {
	target
	store   *store
	name    string // as the user wrote it
	options storage.StageOptions

	file          *os.File // nil once closed
	stagingParent string
	stagedPath    string      // "" while the file has no name
	stopDeadline  func() bool // detaches the file from the context

	unsyncedSize int
	syncResult   chan error // of the background sync, until it is received
}

func (w *writer) open(ctx context.Context) (err error) {
	if w.target, err = w.store.resolveTarget(w.name); err != nil {
		return err
	}
	if err := checkProtected(w.name, w.target, w.store.protected); err != nil {
		return err
	}
	if w.isDirectory() {
		return driver.NewUsageError("Path.Name", "%s is a directory", w.name).WithHint("name a file in it")
	}
	if w.isStream() {
		return w.openStream(ctx)
	}
	if err := w.store.reservePath(w.path, w.name); err != nil {
		return err
	}
	permissions := w.target
	if w.info == nil && w.options.PermissionsFrom != "" {
		if t, err := w.store.resolveTarget(w.options.PermissionsFrom); err == nil && !t.isStream() && !t.isDirectory() {
			permissions = t
		}
	}
	return w.openStaged(permissions)
}

// reservePath fails if another name of this store leads to path.
func (s *store) reservePath(path, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if other, ok := s.stagedNames[path]; ok && s.getAbsolutePath(other) != s.getAbsolutePath(name) {
		return driver.NewUsageError("Path.Name", "%s and %s are the same file", other, name)
	}
	s.stagedNames[path] = name
	return nil
}

// openStaged opens an unnamed file where the system supports that, since not
// even a killed process leaves one behind. permissions.info may be nil.
func (w *writer) openStaged(permissions target) (err error) {
	directory := filepath.Dir(w.path)
	w.stagingParent = w.store.chooseStagingParent(directory, w.options.Journal)
	mode := fs.FileMode(0o666)
	if permissions.info != nil {
		mode = 0o600
	}
	w.file = openUnnamed(directory, mode)
	if w.file == nil {
		if w.stagedPath, err = w.store.allocateStagedPath(w.stagingParent, w.options.Journal); err != nil {
			return err
		}
		if w.file, err = os.OpenFile(w.stagedPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
			return err
		}
	}
	if permissions.info != nil {
		return copyPermissions(w.file, permissions)
	}
	return nil
}

func (w *writer) openStream(ctx context.Context) error {
	isPipe := w.info.Mode()&fs.ModeNamedPipe != 0
	if w.inherited == nil {
		if err := w.openNamedStream(ctx, isPipe); err != nil {
			return err
		}
	} else {
		w.file = w.inherited
		if w.inherited == os.Stdout || filepath.Base(w.path) == "1" {
			if err := stdio.CheckStdout(); err != nil {
				return err
			}
		}
	}
	if isPipe {
		enlargePipe(w.file)
	}
	return nil
}

func (w *writer) openNamedStream(ctx context.Context, isPipe bool) error {
	flags := os.O_WRONLY
	if isPipe {
		flags |= syscall.O_NONBLOCK // otherwise the call would wait for a reader and ignore ctx
	}
	file, err := os.OpenFile(w.name, flags, 0)
	for isPipe && errors.Is(err, syscall.ENXIO) {
		if err := waitToPoll(ctx); err != nil {
			return err
		}
		file, err = os.OpenFile(w.name, flags, 0)
	}
	if err != nil {
		return err
	}
	if isPipe && file.SetWriteDeadline(time.Time{}) != nil {
		setBlocking(file)
	}
	w.file = file
	w.stopDeadline = context.AfterFunc(ctx, func() { _ = file.SetWriteDeadline(time.Now()) })
	return nil
}

func (w *writer) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.unsyncedSize += n
	isSyncIdle := w.syncResult == nil || len(w.syncResult) > 0
	if err == nil && isSyncIdle && w.unsyncedSize >= syncInterval && w.isRegular() {
		err = w.startSync()
	}
	return n, w.annotateError(err)
}

func (w *writer) startSync() error {
	if err := w.waitForSync(); err != nil {
		return err
	}
	file, result := w.file, make(chan error, 1)
	w.unsyncedSize, w.syncResult = 0, result
	go func() { result <- syncFile(file) }()
	return nil
}

// waitForSync returns the error of the background sync. The system reports a
// lost write only once, so a later sync would not repeat it.
func (w *writer) waitForSync() error {
	result := w.syncResult
	if result == nil {
		return nil
	}
	w.syncResult = nil
	return ignoreUnsupported(<-result)
}

// isRegular is also true of an inherited descriptor that refers to a regular file.
func (w *writer) isRegular() bool { return w.info == nil || !stdio.IsStream(w.info.Mode()) }

func (w *writer) Finish() (storage.StagedFile, error) {
	text, err := w.finish()
	return storage.StagedFile{Name: w.name, Token: text}, w.annotateError(err)
}

func (w *writer) finish() (tokenText string, err error) {
	if !w.isStream() {
		if err := w.linkStaged(); err != nil {
			return "", err
		}
	}
	if w.isRegular() {
		if err := cmp.Or(w.waitForSync(), ignoreUnsupported(syncFile(w.file))); err != nil {
			return "", err
		}
	}
	if err := w.close(); err != nil || w.isStream() {
		return streamToken, err
	}
	info, err := os.Lstat(w.stagedPath)
	if err != nil {
		return "", err
	}
	return newToken(w.stagedPath, w.path, info).String(), nil
}

// linkStaged gives the file its name in the staging directory.
func (w *writer) linkStaged() error {
	if w.stagedPath == "" {
		err := w.store.retryWithDirectory(w.name, func() (err error) {
			w.stagedPath, err = w.store.allocateStagedPath(w.stagingParent, w.options.Journal)
			return err
		})
		if err != nil {
			return err
		}
		if err := linkTemporary(w.file, w.stagedPath); err != nil {
			return err
		}
	}
	// The kernel's timestamps are too coarse to distinguish two files written in quick succession.
	_ = os.Chtimes(w.stagedPath, time.Time{}, time.Now())
	return nil
}

func (w *writer) Abort() {
	_ = w.close()
	if w.stagedPath != "" {
		_ = os.Remove(w.stagedPath) // or else with the staging directory
	}
}

func (w *writer) close() error {
	_ = w.waitForSync() // one is still running only after a failure
	if w.stopDeadline != nil {
		w.stopDeadline()
	}
	file := w.file
	w.file = nil
	if file == nil || w.inherited != nil {
		return nil
	}
	return closeFile(file)
}

func (w *writer) annotateError(err error) error { return annotateError(err, w.name, w.isStream()) }

// ignoreUnsupported accepts a file system that does not implement sync.
func ignoreUnsupported(err error) error {
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}
