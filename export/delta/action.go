package delta

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
)

// An action is a line of a commit or a row of a checkpoint. One field is set, or
// none for a kind of action that does not affect a table that checkWritable accepts.
type action struct {
	CommitInfo  commitInfo    `json:"commitInfo,omitzero" parquet:"-"`
	Protocol    *protocol     `json:"protocol,omitzero" parquet:"protocol,optional"`
	Metadata    *metadata     `json:"metaData,omitzero" parquet:"metaData,optional"`
	Transaction *transaction  `json:"txn,omitzero" parquet:"txn,optional"`
	Add         *addAction    `json:"add,omitzero" parquet:"add,optional"`
	Remove      *removeAction `json:"remove,omitzero" parquet:"remove,optional"`
}

// A commitInfo is free-form JSON that describes a commit in the table's history.
type commitInfo = jsontext.Value

type metadata struct {
	ID               string            `json:"id" parquet:"id"`
	Name             *string           `json:"name,omitzero" parquet:"name,optional"`
	Description      *string           `json:"description,omitzero" parquet:"description,optional"`
	Format           fileFormat        `json:"format" parquet:"format"`
	Schema           string            `json:"schemaString" parquet:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns" parquet:"partitionColumns,list"`
	CreatedTime      *int64            `json:"createdTime,omitzero" parquet:"createdTime,optional"`
	Configuration    map[string]string `json:"configuration" parquet:"configuration"`
}

type fileFormat struct {
	Provider string            `json:"provider" parquet:"provider"`
	Options  map[string]string `json:"options" parquet:"options"`
}

// A transaction records the progress of another writer, which a checkpoint must preserve.
type transaction struct {
	AppID       string `json:"appId" parquet:"appId"`
	Version     int64  `json:"version" parquet:"version"`
	LastUpdated *int64 `json:"lastUpdated,omitzero" parquet:"lastUpdated,optional"`
}

// partitionValues has the text of each partition column's value, or nil for NULL.
type partitionValues = map[string]*string

// The paths of file actions are URIs, and their times are milliseconds since 1970.
type addAction struct {
	Path             string             `json:"path" parquet:"path"`
	PartitionValues  partitionValues    `json:"partitionValues" parquet:"partitionValues"`
	Size             int64              `json:"size" parquet:"size"`
	ModificationTime int64              `json:"modificationTime" parquet:"modificationTime"`
	IsDataChange     bool               `json:"dataChange" parquet:"dataChange"`
	Statistics       string             `json:"stats,omitzero" parquet:"stats,optional"`
	Tags             map[string]*string `json:"tags,omitempty" parquet:"tags,optional"`
}

type removeAction struct {
	Path                string          `json:"path" parquet:"path"`
	DeletionTimestamp   int64           `json:"deletionTimestamp" parquet:"deletionTimestamp,optional"`
	IsDataChange        bool            `json:"dataChange" parquet:"dataChange"`
	HasExtendedMetadata bool            `json:"extendedFileMetadata" parquet:"extendedFileMetadata,optional"`
	PartitionValues     partitionValues `json:"partitionValues" parquet:"partitionValues,optional"`
	Size                int64           `json:"size" parquet:"size,optional"`
}

// encodeJSON encodes a value of this package, whose strings are valid UTF-8.
func encodeJSON[T any](value T) jsontext.Value {
	data, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return data
}

func encodeCommit(actions []action) (data []byte) {
	for _, a := range actions {
		data = append(append(data, encodeJSON(a)...), '\n')
	}
	return data
}

func parseCommit(data []byte) (actions []action, err error) {
	decoder := jsontext.NewDecoder(bytes.NewReader(data))
	for {
		var a action
		err := json.UnmarshalDecode(decoder, &a)
		switch {
		case errors.Is(err, io.EOF) && len(actions) == 0:
			return nil, errors.New("the file is empty")
		case errors.Is(err, io.EOF):
			return actions, nil
		case err != nil:
			return nil, err
		}
		actions = append(actions, a)
	}
}

// encodePath returns a relative path as a URI. The escapes in a partition directory's name are escaped again.
func encodePath(path string) string {
	var uri strings.Builder
	for _, c := range []byte(path) {
		isAlphanumeric := 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9'
		if isAlphanumeric || strings.IndexByte("-._/=", c) >= 0 {
			uri.WriteByte(c)
		} else {
			fmt.Fprintf(&uri, "%%%02X", c)
		}
	}
	return uri.String()
}

func decodePath(uri string) (string, error) {
	if uri == "" {
		return "", errors.New("a file action has no path")
	}
	return url.PathUnescape(uri)
}
