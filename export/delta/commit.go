package delta

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"
	"uuid"

	"github.com/millrace/millrace/export/internal/dataset"
)

// PrepareCommit returns the changes that make a table's log list the table's files. Job.Sync calls it.
func (f Format) PrepareCommit(ctx context.Context, table dataset.LoggedTable) (commit dataset.LogCommit, err error) {
	now, log := time.Now(), listLog(table.Existing)
	s, err := readSnapshot(ctx, &table, log)
	if err != nil {
		return commit, err
	}
	actions, err := planActions(s, &table, now)
	if err != nil {
		return commit, err
	}
	if len(actions) > 0 {
		if err := s.applyActions(actions); err != nil {
			return commit, err
		}
		s.version++
		log.commitTimes[s.version] = now
		commit.Documents = []dataset.Document{
			{Path: getLogPath(s.version, commitSuffix), Content: encodeCommit(actions), IsImmutable: true},
		}
	}

	isExpired := func(replaced time.Time) bool { return f.isExpired(replaced, now) }
	commit.Retained = expireTombstones(s, &table, isExpired)
	if len(actions) > 0 && s.version-max(0, log.findCheckpoint(s.version)) >= checkpointInterval {
		documents, err := encodeCheckpoint(s)
		if err != nil {
			return commit, err
		}
		commit.Documents = append(commit.Documents, documents...)
		log.addCheckpoint(s.version, documents[0].Path)
	}
	commit.Expired = log.findExpired(isExpired)
	return commit, nil
}

// planActions returns the commit that changes s into table, or nil if they are equal.
func planActions(s *snapshot, table *dataset.LoggedTable, now time.Time) ([]action, error) {
	t, err := newTarget(table, now)
	if err == nil && table.IsAppend {
		err = t.appendTo(s, table)
	}
	if err != nil {
		return nil, err
	}
	var actions []action
	if changed := planProtocol(s, t); changed != nil {
		actions = append(actions, action{Protocol: changed})
	}
	if changed := planMetadata(s, t, now); changed != nil {
		actions = append(actions, action{Metadata: changed})
	}
	removals := planRemovals(s, t, now)
	if len(removals) > 0 && strings.EqualFold(s.metadata.Configuration["delta.appendOnly"], "true") {
		return nil, newUnsupportedError(table, "the property delta.appendOnly")
	}
	actions = append(actions, removals...)
	for _, path := range slices.Sorted(maps.Keys(t.files)) {
		if add := t.files[path]; !add.isEquivalent(s.files[path]) {
			actions = append(actions, action{Add: add})
		}
	}
	if len(actions) == 0 {
		return nil, nil
	}
	return slices.Insert(actions, 0, action{CommitInfo: encodeCommitInfo(now, len(removals) == 0)}), nil
}

// planProtocol returns the lowest protocol that allows both s and t, or nil if s has it.
func planProtocol(s *snapshot, t *target) (changed *protocol) {
	current := s.protocol
	if current == nil {
		current = &protocol{ReaderVersion: 1, WriterVersion: 1}
		changed = current
	}
	if hasLocalTimestamp(t.fields) && !slices.Contains(current.ReaderFeatures, timestampFeature) {
		changed = current.addTimestampFeature()
	}
	return changed
}

// planMetadata returns nil if the columns are unchanged. It preserves what other
// writers have set: the table's name and properties, and column comments.
func planMetadata(s *snapshot, t *target, now time.Time) *metadata {
	if s.metadata == nil {
		s = &snapshot{metadata: &metadata{
			ID: uuid.New().String(), Format: fileFormat{Provider: "parquet"}, CreatedTime: new(now.UnixMilli()),
		}}
	}
	hasSameColumns := slices.EqualFunc(s.fields, t.fields, field.isEqual) &&
		slices.Equal(s.metadata.PartitionColumns, t.partitionColumns)
	if hasSameColumns && s.metadata.Configuration[managedProperty] == "true" {
		return nil
	}
	fields := slices.Clone(t.fields)
	for i := range fields {
		if index := slices.IndexFunc(s.fields, fields[i].isEqual); index >= 0 {
			fields[i].Metadata = s.fields[index].Metadata
		}
	}
	changed := *s.metadata
	changed.Schema, changed.PartitionColumns = encodeSchema(fields), t.partitionColumns
	changed.Configuration = map[string]string{}
	maps.Copy(changed.Configuration, s.metadata.Configuration)
	changed.Configuration[managedProperty] = "true"
	return &changed
}

func planRemovals(s *snapshot, t *target, now time.Time) (actions []action) {
	for _, path := range slices.Sorted(maps.Keys(s.files)) {
		if t.files[path] != nil {
			continue
		}
		add := s.files[path]
		actions = append(actions, action{Remove: &removeAction{
			Path: add.Path, DeletionTimestamp: now.UnixMilli(), IsDataChange: true,
			HasExtendedMetadata: true, PartitionValues: add.PartitionValues, Size: add.Size,
		}})
	}
	return actions
}

// isEquivalent reports whether logged, which may be nil, gives readers the same rows as a.
// A file's partition values change if its partition column gets another type.
func (a *addAction) isEquivalent(logged *addAction) bool {
	return logged != nil && maps.EqualFunc(a.PartitionValues, logged.PartitionValues, func(x, y *string) bool {
		return x == y || x != nil && y != nil && *x == *y
	})
}

func encodeCommitInfo(now time.Time, isAppend bool) commitInfo {
	mode := "Overwrite"
	if isAppend {
		mode = "Append"
	}
	return encodeJSON(struct {
		Timestamp  int64             `json:"timestamp"`
		Operation  string            `json:"operation"`
		Parameters map[string]string `json:"operationParameters"`
		Engine     string            `json:"engineInfo"`
	}{Timestamp: now.UnixMilli(), Operation: "WRITE", Parameters: map[string]string{"mode": mode}, Engine: "millrace"})
}

// expireTombstones returns the existing files that must not be deleted although
// table.Files may lack them, and drops the tombstones that no longer protect a file.
func expireTombstones(s *snapshot, table *dataset.LoggedTable, isExpired func(time.Time) bool) (retained []string) {
	maps.DeleteFunc(s.tombstones, func(path string, remove *removeAction) bool {
		_, exists := table.Existing[path]
		// Another writer's file stays until that writer vacuums the table.
		isForeign := exists && !table.IsSyncFile(path)
		return !isForeign && isExpired(time.UnixMilli(remove.DeletionTimestamp))
	})
	for path := range table.Existing {
		if s.tombstones[path] != nil || !table.IsSyncFile(path) {
			retained = append(retained, path)
		}
	}
	return retained
}
