package objectstore

import (
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"sync"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/storage"
)

const (
	maxPartCount = 10_000
	minPartSize  = 8 << 20
	maxPartSize  = 4000 << 20 // the lowest limit of the services
	// maxBytesInFlight limits the parts that a store sends at once, unless one part is larger.
	maxBytesInFlight = 32 << 20
	// minBufferSize is the first capacity of a file's buffer, which then grows by a factor of four.
	minBufferSize = 32 << 10
	// startCancelDelay is how long StartUpload outlives its context. To cancel it
	// at once would leave an upload whose handle is unknown.
	startCancelDelay = time.Second
)

// getPartSize returns the size of the part that starts at offset. Parts are equal
// for the first 10 GiB, and then grow so that maxPartCount of them exceed 5 TiB.
func (s *store) getPartSize(offset int64) int {
	const step = 1 << 20
	if s.fixedPartSize > 0 {
		return s.fixedPartSize
	}
	return int(min(max(minPartSize, (offset/1280+step-1)/step*step), maxPartSize))
}

// A writer fills one part at a time, and sends full parts in the background.
type writer struct {
	store  *store
	ctx    context.Context // its cause is the first failure
	cancel context.CancelCauseFunc

	buffer    []byte
	startOnce func() error
	isStarted bool
	sending   sync.WaitGroup

	mu     sync.Mutex // guards upload.Tags
	upload Upload
}

// Stage starts the upload of a journaled file only with its first part, since the
// transaction has already checked access. That saves a serial round trip for each file.
func (s *store) Stage(ctx context.Context, name string, options storage.StageOptions) (storage.Writer, error) {
	w := &writer{store: s, upload: Upload{Name: name, ID: rand.Text()}}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	checkAccess := options.Journal == ""
	w.startOnce = sync.OnceValue(func() error { return w.startUpload(checkAccess) })
	err := context.Cause(ctx)
	if err == nil && checkAccess {
		err = w.startOnce()
	}
	if err != nil {
		w.Abort()
		return nil, err
	}
	return w, nil
}

func (w *writer) startUpload(checkAccess bool) error {
	detached, cancel := context.WithCancelCause(context.WithoutCancel(w.ctx))
	defer cancel(nil)
	stop := context.AfterFunc(w.ctx, func() {
		select {
		case <-detached.Done():
		case <-time.After(startCancelDelay):
			cancel(context.Cause(w.ctx))
		}
	})
	defer stop()
	ctx, cancelTimeout := withTimeout(detached, 0)
	defer cancelTimeout()
	err := w.store.backend.StartUpload(ctx, &w.upload, checkAccess)
	w.isStarted = err == nil
	return w.store.annotateError(ctx, "write", w.upload.Name, err)
}

func (w *writer) Write(p []byte) (written int, err error) {
	for written < len(p) {
		partSize := w.store.getPartSize(w.upload.Size)
		chunk := p[written:][:min(partSize-len(w.buffer), len(p)-written)]
		if err := w.growBuffer(len(w.buffer)+len(chunk), partSize); err != nil {
			return written, err
		}
		w.buffer = append(w.buffer, chunk...)
		written += len(chunk)
		if len(w.buffer) == partSize {
			if err := w.sendPart(); err != nil {
				return written, err
			}
		}
	}
	return written, nil
}

// growBuffer gives the buffer a capacity of at least size.
func (w *writer) growBuffer(size, partSize int) error {
	if size <= cap(w.buffer) {
		return nil
	}
	if err := w.waitForBacklog(); err != nil {
		return err
	}
	capacity := minBufferSize
	for capacity < size {
		capacity *= 4
	}
	if capacity > partSize || w.upload.Size > 0 {
		capacity = partSize
	}
	w.buffer = append(w.store.getBuffer(capacity), w.buffer...)
	return nil
}

// waitForBacklog blocks while any part waits to be sent, since the semaphore is
// first in, first out. Without it, each file that is in Finish could hold a full part.
func (w *writer) waitForBacklog() error {
	if w.store.sending.Acquire(w.ctx, 1) != nil {
		return context.Cause(w.ctx)
	}
	w.store.sending.Release(1)
	return nil
}

func (s *store) getBuffer(capacity int) []byte {
	for capacity >= minPartSize && len(s.freeBuffers) > 0 {
		select {
		case buffer := <-s.freeBuffers:
			if cap(buffer) >= capacity {
				return buffer[:0]
			}
		default:
		}
	}
	return make([]byte, 0, capacity)
}

func (s *store) putBuffer(buffer []byte) {
	if cap(buffer) >= minPartSize {
		select {
		case s.freeBuffers <- buffer:
		default:
		}
	}
}

// sendPart hands off the buffer, once the store has memory for it.
func (w *writer) sendPart() error {
	s := w.store
	if len(w.upload.Tags) == maxPartCount {
		return driver.NewDestinationError(driver.CodeLimit, "%s%s exceeds the limit of %d parts at %d bytes",
			s.urlPrefix, w.upload.Name, maxPartCount, w.upload.Size).WithHint("split it with Job.MaxFileSize")
	}
	data := w.buffer
	weight := int64(min(cap(data), maxBytesInFlight))
	if s.sending.Acquire(w.ctx, weight) != nil {
		return context.Cause(w.ctx)
	}
	w.buffer = nil
	w.upload.Size += int64(len(data))
	w.mu.Lock()
	w.upload.Tags = append(w.upload.Tags, "")
	number := len(w.upload.Tags)
	w.mu.Unlock()
	w.sending.Go(func() {
		defer s.sending.Release(weight)
		if err := w.putPart(number, data); err != nil {
			w.cancel(err)
			return // the HTTP transport may still read data
		}
		s.putBuffer(data)
	})
	return nil
}

func (w *writer) putPart(number int, data []byte) error {
	if err := w.startOnce(); err != nil {
		return err
	}
	ctx, cancel := withTimeout(w.ctx, int64(len(data)))
	defer cancel()
	tag, err := w.store.backend.PutPart(ctx, &w.upload, number, data)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.upload.Tags[number-1] = tag
	return w.store.annotateError(ctx, "write", w.upload.Name, err)
}

func (w *writer) Finish() (storage.StagedFile, error) {
	if len(w.buffer) > 0 || w.upload.Size == 0 {
		if err := w.sendPart(); err != nil {
			return storage.StagedFile{}, err
		}
	}
	w.sending.Wait()
	if err := context.Cause(w.ctx); err != nil {
		return storage.StagedFile{}, err
	}
	w.cancel(nil)
	token, err := json.Marshal(&w.upload)
	return storage.StagedFile{Name: w.upload.Name, Token: string(token)}, err
}

func (w *writer) Abort() {
	w.cancel(nil)
	w.sending.Wait()
	w.buffer = nil
	if !w.isStarted {
		return
	}
	w.isStarted = false
	ctx, cancel := context.WithTimeoutCause(context.Background(), cleanupTimeout, errTimeout)
	defer cancel()
	if err := w.store.abortUpload(ctx, &w.upload); err != nil {
		w.store.reportLeaked.Do(func() { w.store.notice(err.Error()) })
	}
}
