package delta

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A protocol states what a table requires of its readers and writers.
type protocol struct {
	ReaderVersion  int32    `json:"minReaderVersion" parquet:"minReaderVersion"`
	WriterVersion  int32    `json:"minWriterVersion" parquet:"minWriterVersion"`
	ReaderFeatures []string `json:"readerFeatures,omitzero" parquet:"readerFeatures,list,optional"`
	WriterFeatures []string `json:"writerFeatures,omitzero" parquet:"writerFeatures,list,optional"`
}

// From these versions on, a protocol lists its features by name.
const (
	featureReaderVersion = 3
	featureWriterVersion = 7
)

const (
	timestampFeature     = "timestampNtz"
	columnMappingFeature = "columnMapping"
)

// legacyFeatures has the lowest writer version that implies each feature. Each is
// inactive unless the metadata uses it.
var legacyFeatures = map[string]int32{
	"appendOnly": 2, "invariants": 2, "checkConstraints": 3, "changeDataFeed": 4, "generatedColumns": 4,
	columnMappingFeature: 5, "identityColumns": 6,
}

// addTimestampFeature returns a protocol that allows everything that p does, and timestamp_ntz columns.
func (p protocol) addTimestampFeature() *protocol {
	readerFeatures := append(slices.Clone(p.ReaderFeatures), timestampFeature)
	writerFeatures := append(slices.Clone(p.WriterFeatures), timestampFeature)
	if p.ReaderVersion == 2 {
		readerFeatures = append(readerFeatures, columnMappingFeature)
	}
	for feature, version := range legacyFeatures {
		if version <= p.WriterVersion && p.WriterVersion < featureWriterVersion {
			writerFeatures = append(writerFeatures, feature)
		}
	}
	slices.Sort(writerFeatures)
	return &protocol{
		ReaderVersion: featureReaderVersion, WriterVersion: featureWriterVersion,
		ReaderFeatures: readerFeatures, WriterFeatures: slices.Compact(writerFeatures),
	}
}

// findUnsupported describes a requirement that this package does not meet, or returns "".
func (p protocol) findUnsupported() string {
	if p.ReaderVersion > featureReaderVersion || p.WriterVersion > featureWriterVersion {
		return fmt.Sprintf("reader version %d and writer version %d", p.ReaderVersion, p.WriterVersion)
	}
	for _, feature := range slices.Concat(p.ReaderFeatures, p.WriterFeatures) {
		if legacyFeatures[feature] == 0 && feature != timestampFeature && feature != "vacuumProtocolCheck" {
			return "the feature " + feature
		}
	}
	return ""
}

// findUnsupportedProperty describes a table or column property that this package does not enforce, or returns "".
func findUnsupportedProperty(configuration map[string]string, fields []field) string {
	for _, key := range slices.Sorted(maps.Keys(configuration)) {
		value := strings.ToLower(configuration[key])
		switch {
		case strings.HasPrefix(key, "delta.constraints."),
			key == "delta.columnMapping.mode" && value != "none",
			key == "delta.checkpoint.writeStatsAsStruct" && value == "true",
			key == "delta.checkpoint.writeStatsAsJson" && value == "false":
			return "the property " + key
		}
	}
	for _, f := range fields {
		for _, key := range slices.Sorted(maps.Keys(f.Metadata)) {
			isExpression := key == "delta.invariants" || key == "delta.generationExpression"
			if isExpression || strings.HasPrefix(key, "delta.identity.") {
				return fmt.Sprintf("the property %s of column %q", key, f.Name)
			}
		}
	}
	return ""
}
