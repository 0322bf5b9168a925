package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/millrace/millrace/export/internal/dataset"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/storage"
)

// managedProperty marks a table that a sync has written, and so may overwrite.
const managedProperty = "millrace.managed"

// A snapshot is the state of a table at one version.
type snapshot struct {
	version int64
	// protocol and metadata are nil at noVersion.
	protocol *protocol
	metadata *metadata
	fields   []field // of metadata.Schema
	// files and tombstones are indexed by decoded path, and transactions by application.
	files        map[string]*addAction
	tombstones   map[string]*removeAction
	transactions map[string]*transaction
}

func newSnapshot() *snapshot {
	return &snapshot{
		version:      noVersion,
		files:        map[string]*addAction{},
		tombstones:   map[string]*removeAction{},
		transactions: map[string]*transaction{},
	}
}

// readSnapshot replays the newest checkpoint and the commits after it. It fails
// unless this package can write the next version.
func readSnapshot(ctx context.Context, table *dataset.LoggedTable, log *logListing) (*snapshot, error) {
	if log.hasV2Checkpoint {
		return nil, newUnsupportedError(table, "the feature v2Checkpoint")
	}
	s := newSnapshot()
	s.version = log.findCheckpoint(log.latestVersion)
	for _, path := range log.checkpoints[s.version] {
		if err := s.applyFile(ctx, table, path, parseCheckpoint); err != nil {
			return nil, err
		}
	}
	for s.version < log.latestVersion {
		s.version++
		path := getLogPath(s.version, commitSuffix)
		if _, exists := log.commitTimes[s.version]; !exists {
			return nil, newCorruptError(table, fmt.Errorf("%s is missing", path))
		}
		if err := s.applyFile(ctx, table, path, parseCommit); err != nil {
			return nil, err
		}
	}
	if s.version == noVersion {
		return s, nil
	}
	return s, s.checkWritable(table)
}

func (s *snapshot) applyFile(
	ctx context.Context, table *dataset.LoggedTable, path string, parse func([]byte) ([]action, error),
) error {
	name := table.Directory + path
	data, _, err := storage.ReadFile(ctx, table.Store, name)
	if storage.IsNotExist(err) {
		return driver.NewDestinationError(driver.CodeConcurrentChange, "another writer deleted %s", name)
	} else if err != nil {
		return err
	}
	actions, err := parse(data)
	if err == nil {
		err = s.applyActions(actions)
	}
	if err != nil {
		return newCorruptError(table, fmt.Errorf("%s: %w", path, err))
	}
	return nil
}

func (s *snapshot) applyActions(actions []action) error {
	for _, a := range actions {
		var path string
		var err error
		switch {
		case a.Protocol != nil:
			s.protocol = a.Protocol
		case a.Metadata != nil:
			s.metadata = a.Metadata
			s.fields, err = parseSchema(a.Metadata.Schema)
		case a.Transaction != nil:
			s.transactions[a.Transaction.AppID] = a.Transaction
		case a.Add != nil:
			path, err = decodePath(a.Add.Path)
			s.files[path] = a.Add
			delete(s.tombstones, path)
		case a.Remove != nil:
			path, err = decodePath(a.Remove.Path)
			s.tombstones[path] = a.Remove
			delete(s.files, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshot) checkWritable(table *dataset.LoggedTable) error {
	if s.protocol == nil || s.metadata == nil {
		return newCorruptError(table, errors.New("it has no protocol or no metaData action"))
	}
	requirement := cmp.Or(s.protocol.findUnsupported(), findUnsupportedProperty(s.metadata.Configuration, s.fields))
	if requirement != "" {
		return newUnsupportedError(table, requirement)
	}
	if len(s.files) > 0 && s.metadata.Configuration[managedProperty] != "true" {
		err := driver.NewUsageError("", "%s is a Delta table that millrace did not write", table.Directory)
		return err.WithHint("use another output directory or, to overwrite its rows, set its property %s to true",
			managedProperty)
	}
	return nil
}

// getRestartHint advises deleting the log, unless that could lose rows that cannot be exported again.
func getRestartHint(table *dataset.LoggedTable) string {
	if table.IsAppend && findForeignDataFile(table) != "" {
		return "use another output directory"
	}
	return "delete " + table.Directory + logDirectory + " to start a new log without the table's history"
}

func newCorruptError(table *dataset.LoggedTable, cause error) error {
	return driver.NewDestinationError(driver.CodeCorrupt, "invalid Delta log in %s: %w", table.Directory, cause).
		WithHint("restore the log, or %s", getRestartHint(table))
}

func newUnsupportedError(table *dataset.LoggedTable, requirement string) error {
	err := driver.NewDestinationError(driver.CodeUnsupported, "cannot write the Delta table %s, which has %s",
		table.Directory, requirement)
	return err.WithHint("remove that from the table, or %s", getRestartHint(table))
}
