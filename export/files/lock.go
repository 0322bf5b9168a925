package files

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrace/millrace/export/storage"
)

// A lock is a staging directory whose ID is derived from the protected file's name.
type lock struct{ *stagingDirectory }

func (lock) GetContext() context.Context { return context.Background() }
func (l lock) Release()                  { l.release() }

// Lock implements storage.Locker.
func (s *store) Lock(ctx context.Context, name string) (storage.Lock, error) {
	for {
		var staging *stagingDirectory
		err := s.retryWithDirectory(name, func() error {
			t, err := s.resolveTarget(name)
			if err != nil {
				return err
			}
			directory, base := filepath.Split(t.path)
			sum := sha256.Sum256([]byte(strings.ToLower(base)))
			staging, err = acquireStagingDirectory(directory, hex.EncodeToString(sum[:idLength/2]))
			return err
		})
		if err != nil {
			return nil, annotateError(err, name, false)
		}
		if staging != nil {
			return lock{staging}, nil
		}
		if err := waitToPoll(ctx); err != nil {
			return nil, err
		}
	}
}

// waitToPoll sleeps between attempts at a call that could not be canceled if it blocked.
func waitToPoll(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(10 * time.Millisecond):
		return nil
	}
}
