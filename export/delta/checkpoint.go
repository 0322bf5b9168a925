package delta

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/millrace/millrace/export/internal/dataset"
)

// checkpointInterval is the number of versions between checkpoints.
const checkpointInterval = 10

// lastCheckpoint is the content of _last_checkpoint, which saves readers from listing the whole log.
type lastCheckpoint struct {
	Version     int64 `json:"version"`
	ActionCount int   `json:"size"`
	Size        int   `json:"sizeInBytes"`
	FileCount   int   `json:"numOfAddFiles"`
}

// encodeCheckpoint returns a single-file checkpoint of s, and the document that points to it.
func encodeCheckpoint(s *snapshot) ([]dataset.Document, error) {
	actions := []action{{Protocol: s.protocol}, {Metadata: s.metadata}}
	for _, appID := range slices.Sorted(maps.Keys(s.transactions)) {
		actions = append(actions, action{Transaction: s.transactions[appID]})
	}
	for _, path := range slices.Sorted(maps.Keys(s.files)) {
		add := *s.files[path]
		add.IsDataChange = false
		actions = append(actions, action{Add: &add})
	}
	for _, path := range slices.Sorted(maps.Keys(s.tombstones)) {
		remove := *s.tombstones[path]
		remove.IsDataChange = false
		actions = append(actions, action{Remove: &remove})
	}
	var content bytes.Buffer
	err := parquet.Write(&content, actions, parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1),
		parquet.DefaultEncoding(&parquet.Plain))
	if err != nil {
		return nil, fmt.Errorf("cannot encode the checkpoint: %w", err)
	}
	pointer := lastCheckpoint{
		Version: s.version, ActionCount: len(actions), Size: content.Len(), FileCount: len(s.files),
	}
	return []dataset.Document{
		{Path: getLogPath(s.version, checkpointSuffix), Content: content.Bytes()},
		{Path: lastCheckpointPath, Content: encodeJSON(pointer)},
	}, nil
}

// parseCheckpoint returns the actions in one file of a checkpoint.
func parseCheckpoint(data []byte) (actions []action, err error) {
	defer func() {
		// The library panics if the file's schema cannot be converted to that of action.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("invalid checkpoint: %v", cause)
		}
	}()
	return parquet.Read[action](bytes.NewReader(data), int64(len(data)))
}
