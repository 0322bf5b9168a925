package delta

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/millrace/millrace/export/storage"
)

const (
	logDirectory       = "_delta_log/"
	lastCheckpointPath = logDirectory + "_last_checkpoint"
	commitSuffix       = ".json"
	checkpointSuffix   = ".checkpoint.parquet"
)

// noVersion precedes a table's first version.
const noVersion = -1

var (
	// versionedPath also matches the checksum files that Hadoop writes beside local files.
	versionedPath       = regexp.MustCompile(`^` + logDirectory + `\.?(\d{20})(\.[^/]+)$`)
	multipartCheckpoint = regexp.MustCompile(`^\.checkpoint\.\d{10}\.(\d{10})\.parquet$`)
	uuidCheckpoint      = regexp.MustCompile(`^\.checkpoint\.[-0-9a-f]{36}\.(json|parquet)$`)
)

func getLogPath(version int64, suffix string) string {
	return fmt.Sprintf("%s%020d%s", logDirectory, version, suffix)
}

// A logListing indexes the files of a table's log by version.
type logListing struct {
	commitTimes map[int64]time.Time
	// checkpoints has the paths of one complete checkpoint for each version that has any.
	checkpoints map[int64][]string
	// versions has the version of every file that belongs to one.
	versions        map[string]int64
	latestVersion   int64
	hasV2Checkpoint bool
}

func listLog(existing map[string]storage.FileInfo) *logListing {
	l := &logListing{
		commitTimes:   map[int64]time.Time{},
		checkpoints:   map[int64][]string{},
		versions:      map[string]int64{},
		latestVersion: noVersion,
	}
	type multipartKey struct {
		version   int64
		partCount string
	}
	parts := map[multipartKey][]string{}
	for _, path := range slices.Sorted(maps.Keys(existing)) {
		match := versionedPath.FindStringSubmatch(path)
		if match == nil {
			continue
		}
		version, err := strconv.ParseInt(match[1], 10, 63) // so that the next version cannot overflow
		if err != nil {
			continue
		}
		l.versions[path] = version
		suffix := match[2]
		switch {
		case path != getLogPath(version, suffix):
		case suffix == commitSuffix:
			l.commitTimes[version] = existing[path].ModTime
			l.latestVersion = max(l.latestVersion, version)
		case suffix == checkpointSuffix:
			l.addCheckpoint(version, path)
		case uuidCheckpoint.MatchString(suffix):
			l.hasV2Checkpoint = true
		case multipartCheckpoint.MatchString(suffix):
			key := multipartKey{version: version, partCount: multipartCheckpoint.FindStringSubmatch(suffix)[1]}
			parts[key] = append(parts[key], path)
			if fmt.Sprintf("%010d", len(parts[key])) == key.partCount {
				l.addCheckpoint(version, parts[key]...)
			}
		}
	}
	return l
}

func (l *logListing) addCheckpoint(version int64, paths ...string) {
	l.checkpoints[version] = paths
	l.latestVersion = max(l.latestVersion, version)
}

// findCheckpoint returns the version of the newest checkpoint that is not after maxVersion, or noVersion.
func (l *logListing) findCheckpoint(maxVersion int64) int64 {
	newest := int64(noVersion)
	for version := range l.checkpoints {
		if version <= maxVersion {
			newest = max(newest, version)
		}
	}
	return newest
}

// findExpired returns the files that no retained version needs. A version is
// retained until isExpired is true for the time of the next commit.
func (l *logListing) findExpired(isExpired func(time.Time) bool) (paths []string) {
	oldestRetained := int64(noVersion)
	for _, version := range slices.Sorted(maps.Keys(l.commitTimes)) {
		if !isExpired(l.commitTimes[version]) {
			break
		}
		oldestRetained = version
	}
	checkpoint := l.findCheckpoint(oldestRetained)
	for path, version := range l.versions {
		if version < checkpoint {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}
