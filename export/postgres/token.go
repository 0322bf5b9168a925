package postgres

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/json/v2"
	"io"
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
)

// tokenVersion changes with the token's fields, or with how sizes become ranges.
const tokenVersion = 3

const (
	maxTokenJSONSize = 64 << 20
	maxRelationSize  = 1 << 47
)

// A token is everything that shards must agree on. It has no secret and no SQL. It
// is compressed and has OIDs instead of names, so that a schema fits in one argument.
type token struct {
	Version  int    `json:"v"`
	Snapshot string `json:"snapshot"`
	// AllTables and Schemas are those of the Selection.
	AllTables bool     `json:"all,omitzero"`
	Schemas   []string `json:"schemas,omitzero"`
	// IsMultiTable is set if the Selection could match several tables.
	IsMultiTable bool         `json:"multi,omitzero"`
	Tables       []tokenTable `json:"tables"`
}

type tokenTable struct {
	OID uint32 `json:"oid"`
	// IsOnly omits all descendants.
	IsOnly bool `json:"only,omitzero"`
	// Omitted are the descendants whose rows the table omits. If HasExcluded is set, they are not to be locked.
	Omitted     []uint32 `json:"omitted,omitzero"`
	HasExcluded bool     `json:"excluded,omitzero"`
	// HasRanges is set if the table is read in page ranges of Leaves.
	HasRanges bool `json:"ranges,omitzero"`
	// Leaves has each leaf's OID, heap size and TOAST size, in order.
	Leaves [][3]int64 `json:"leaves,omitzero"`
}

func (t *token) encodeText() (string, error) {
	var compressed bytes.Buffer
	writer := zlib.NewWriter(&compressed)
	if err := json.MarshalWrite(writer, t); err != nil {
		return "", err
	}
	err := writer.Close()
	return base64.RawURLEncoding.EncodeToString(compressed.Bytes()), err
}

func parseToken(text string) (*token, error) {
	parsed := new(token)
	decoder := base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(strings.TrimSpace(text)))
	reader, err := zlib.NewReader(decoder)
	if err == nil {
		err = json.UnmarshalRead(io.LimitReader(reader, maxTokenJSONSize), parsed)
	}
	if err != nil || parsed.Version != tokenVersion || !parsed.isValid() {
		return nil, driver.NewUsageError("", "the snapshot token is incomplete, or from another version of millrace").
			WithHint("pass the whole line that millrace snapshot printed, and use one version for it and its shards")
	}
	return parsed, nil
}

func (t *token) isValid() bool {
	hasInvalidSize := func(leaf [3]int64) bool {
		return min(leaf[1], leaf[2]) < 0 || max(leaf[1], leaf[2]) > maxRelationSize
	}
	isInvalid := func(table tokenTable) bool { return slices.ContainsFunc(table.Leaves, hasInvalidSize) }
	isSnapshotName := t.Snapshot != "" && strings.Trim(t.Snapshot, "0123456789ABCDEF-") == ""
	return isSnapshotName && len(t.Tables) > 0 && !slices.ContainsFunc(t.Tables, isInvalid)
}
