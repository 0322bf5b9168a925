package delta_test

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/delta"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/record"
)

const day = 24 * time.Hour

func TestRun_RefusesFormat(t *testing.T) {
	_ = exporttest.RequireFailure(t, newMemoryFixture(t, "a", "1").job, export.ErrUsage, export.CodeInvalidOption)
}

func TestSync_CommitsOnlyChanges(t *testing.T) {
	f := newMemoryFixture(t, "a", "1", "2")
	f.requireSync()
	f.assertCommit(0, "protocol metaData add add")
	f.job.Format = delta.Format{Retain: day}
	f.requireSync()
	f.assertCommit(1, "")

	f.setSplit(1, "3")
	f.options.DryRun = true
	before := f.store.GetFiles()
	f.requireSync()
	if !maps.Equal(before, f.store.GetFiles()) {
		t.Error("a dry run changed the store")
	}
	f.options.DryRun = false
	f.requireSync()
	f.assertCommit(1, "remove add")

	f.table.Splits = nil
	f.requireSync()
	f.assertCommit(2, "remove remove")
	f.assertDataFileCount(3)
	exporttest.AssertEqual(t, f.notices.String(), "")
}

func TestSync_RebuildsFromLogOrState(t *testing.T) {
	f := newMemoryFixture(t, "a", "1", "2")
	f.requireSync()
	f.deleteFiles("lake/t/_delta_log/")
	f.requireSync()
	f.assertCommit(0, "protocol metaData add add")
	f.assertDataFileCount(2)

	f.deleteFiles("lake/_sync.manifest")
	f.requireSync()
	f.assertCommit(1, "remove remove add add")
	f.assertDataFileCount(4)
}

func TestSync_RewritesMissingFile(t *testing.T) {
	f := newMemoryFixture(t, "a", "1", "2")
	f.requireSync()
	f.deleteFiles("lake/t/part-" + f.listFiles("lake/t/part-")[0])
	f.requireSync()
	f.assertCommit(1, "remove add")
}

func TestSync_ProtocolIsLowestAndNeverLowered(t *testing.T) {
	const features = `{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["timestampNtz"],"writerFeatures":`
	for name, test := range map[string]struct{ foreign, expected string }{
		"own": {foreign: `{"commitInfo":{}}`, expected: features + `["timestampNtz"]}`},
		"legacy": {
			foreign:  `{"protocol":{"minReaderVersion":1,"minWriterVersion":3}}`,
			expected: features + `["appendOnly","checkConstraints","invariants","timestampNtz"]}`,
		},
		"writer features": {
			foreign:  `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["changeDataFeed"]}}`,
			expected: features + `["changeDataFeed","timestampNtz"]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newMemoryFixture(t, "a", "1")
			f.addColumn("zoned", record.TimestampTZ, null)
			f.requireSync()
			exporttest.AssertContains(t, f.getActions(0, "protocol")[0], `{"minReaderVersion":1,"minWriterVersion":1}`)
			f.putFile(getCommitName(1), test.foreign)
			f.addColumn("local", record.Timestamp, null)
			f.requireSync()
			exporttest.AssertContains(t, f.getActions(2, "protocol")[0], test.expected)
			f.table.Columns = f.table.Columns[:1]
			f.requireSync()
			f.assertCommit(3, "metaData remove add")
		})
	}
}

// editMetadata commits version 1 as another writer, with one replacement in the metadata of version 0.
func (f *fixture) editMetadata(old, replacement string) {
	f.putFile(getCommitName(1), strings.Replace(f.getActions(0, "metaData")[0], old, replacement, 1))
}

func TestSync_PreservesForeignMetadata(t *testing.T) {
	f := newMemoryFixture(t, "a", "1")
	f.requireSync()
	f.editMetadata(`{}}]}","partitionColumns"`, `{\"comment\":\"key\"}}]}","description":"orders","partitionColumns"`)
	f.requireSync()
	f.assertCommit(2, "")
	f.addColumn("b", record.Text, "x")
	f.requireSync()
	id, _, _ := strings.Cut(f.getActions(0, "metaData")[0], ",")
	exporttest.AssertContains(t, f.getActions(2, "metaData")[0], id, `\"comment\":\"key\"`, `"description":"orders"`)
}

func TestSync_RefusesTable(t *testing.T) {
	commit := func(content string) func(*fixture) {
		return func(f *fixture) { f.putFile(getCommitName(1), content) }
	}
	setProperty := func(property string) func(*fixture) {
		return func(f *fixture) { f.editMetadata(`"configuration":{`, `"configuration":{`+property+`,`) }
	}
	for code, tests := range map[export.Code]map[string]func(*fixture){
		export.CodeUnsupported: {
			"writer version 8": commit(`{"protocol":{"minReaderVersion":3,"minWriterVersion":8}}`),
			"deletionVectors": commit(`{"protocol":{"minReaderVersion":3,"minWriterVersion":7,` +
				`"readerFeatures":["deletionVectors"],"writerFeatures":["deletionVectors"]}}`),
			"delta.appendOnly":         setProperty(`"delta.appendOnly":"true"`),
			"delta.constraints.short":  setProperty(`"delta.constraints.short":"length(a) < 2"`),
			"delta.columnMapping.mode": setProperty(`"delta.columnMapping.mode":"name"`),
			"delta.invariants": func(f *fixture) {
				f.editMetadata(`\"metadata\":{}`, `\"metadata\":{\"delta.invariants\":\"{}\"}`)
			},
			"v2Checkpoint": func(f *fixture) {
				const id = "11111111-2222-4333-8444-555555555555"
				f.putFile("lake/t/_delta_log/00000000000000000000.checkpoint."+id+".json", "{}")
			},
		},
		export.CodeCorrupt: {
			"is empty":       commit(""),
			"unexpected EOF": commit(`{"add":{"path":"x"`),
			"has no path":    commit(`{"add":{}}`),
			"invalid schema": commit(`{"metaData":{}}`),
			"1.json is missing": func(f *fixture) {
				f.putFile(getCommitName(2), "{}")
			},
			"checkpoint.parquet": func(f *fixture) {
				f.putFile("lake/t/_delta_log/00000000000000000000.checkpoint.parquet", "PAR1")
			},
			"no protocol": func(f *fixture) { f.putFile(getCommitName(0), "{}") },
		},
		export.CodeInvalidOption: {
			"did not write": func(f *fixture) { f.editMetadata("millrace.managed", "owner") },
		},
	} {
		class := export.ErrDestination
		if code == export.CodeInvalidOption {
			class = export.ErrUsage
		}
		for cause, change := range tests {
			t.Run(cause, func(t *testing.T) {
				f := newMemoryFixture(t, "a", "1")
				f.requireSync()
				change(f)
				before := strings.Join(f.listFiles("lake/t/"), "\n")
				f.setSplit(0, "2")
				exporttest.AssertContains(t, exporttest.RequireError(t, f.trySync(), class, code).Err.Error(), cause)
				exporttest.AssertEqual(t, strings.Join(f.listFiles("lake/t/"), "\n"), before)
			})
		}
	}
}

func TestSync_ConcurrentCommitIsNotOverwritten(t *testing.T) {
	const foreign = `{"txn":{"appId":"other","version":1}}`
	f := newMemoryFixture(t, "a", "1")
	f.requireSync()
	f.setSplit(0, "2")
	commitFirst := sync.OnceFunc(func() { f.putFile(getCommitName(1), foreign) })
	f.store.BeforeOperation = func(operation, _ string) error {
		if operation == "Publish" {
			commitFirst()
		}
		return nil
	}
	if f.trySync() == nil {
		t.Fatal("the sync succeeded although another writer created its version")
	}
	f.assertCommit(1, "txn")
	f.requireSync()
	f.assertCommit(2, "remove add")
	f.assertDataFileCount(2)
}

func TestSync_DeletesFilesAfterRetain(t *testing.T) {
	periods := map[time.Duration]time.Duration{0: 7 * day, time.Hour: time.Hour, 40 * day: 40 * day}
	for retain, expected := range periods {
		synctest.Test(t, func(t *testing.T) {
			f := newMemoryFixture(t, "a", "1")
			f.job.Format = delta.Format{Retain: retain}
			f.requireSync()
			time.Sleep(100 * day) // the age of a file does not count
			f.setSplit(0, "2")
			f.requireSync()
			f.putFile("lake/t/part-foreign.parquet", "x")
			time.Sleep(expected - time.Second)
			f.requireSync()
			f.assertDataFileCount(3)
			time.Sleep(2 * time.Second)
			f.requireSync()
			f.assertDataFileCount(2)
			f.assertCommit(2, "")
		})
	}
}

func TestSync_CheckpointsAndCleansLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newMemoryFixture(t, "a", "0")
		f.job.Format = delta.Format{Retain: 5*day + time.Hour}
		for version := range 30 {
			f.setSplit(0, strconv.Itoa(version))
			f.requireSync()
			// Version v-6 was replaced 5 days ago, so it is the oldest that must be readable.
			f.assertDataFileCount(min(version, 6) + 1)
			var expected []string
			for v := max(0, version-6) / 10 * 10; v <= version; v++ {
				if v > 0 && v%10 == 0 {
					expected = append(expected, fmt.Sprintf("%020d.checkpoint.parquet", v))
				}
				expected = append(expected, fmt.Sprintf("%020d.json", v))
			}
			if version >= 10 {
				expected = append(expected, "_last_checkpoint")
				pointer := f.store.GetFiles()["lake/t/_delta_log/_last_checkpoint"]
				exporttest.AssertContains(t, pointer, fmt.Sprintf(`{"version":%d,"size":9,`, version/10*10))
			}
			actual := f.listFiles("lake/t/_delta_log/")
			exporttest.AssertEqual(t, strings.Join(actual, "\n"), strings.Join(expected, "\n"))
			time.Sleep(day)
		}
	})
}

func TestSync_PartitionValueChangesColumnType(t *testing.T) {
	f := newMemoryFixture(t, "id,at", "1,2027-01-06 12:00:00")
	f.table.Columns[1].Type = record.Type{Kind: record.Timestamp}
	f.job.PartitionBy = []string{"at"}
	f.requireSync()
	exporttest.AssertContains(t, f.getActions(0, "add")[0], `{"at":"2027-01-06 12:00:00.000000"}`)
	f.setSplit(1, "2,"+encodeCell[int64](record.TimeInfinity))
	f.requireSync()
	f.assertCommit(1, "metaData add add")
	exporttest.AssertContains(t, f.store.GetFiles()[getCommitName(1)],
		`\"at\",\"type\":\"string\"`, `{"at":"2027-01-06 12:00:00"}`, `{"at":"infinity"}`)
}

func TestSync_RefusesEmptyPartitionValue(t *testing.T) {
	f := newMemoryFixture(t, "id,status", "1,")
	f.job.PartitionBy = []string{"status"}
	_ = exporttest.RequireError(t, f.trySync(), export.ErrValue, export.CodeValue)
}

func TestCursor_OnlyAppends(t *testing.T) {
	f := newMemoryFixture(t, "id,a")
	f.setCursorRow(1, "x")
	f.requireSync()
	f.editMetadata(`"configuration":{`, `"configuration":{"delta.appendOnly":"true",`)
	f.requireSync()
	f.assertCommit(2, "")
	f.setCursorRow(2, "y")
	f.requireSync()
	f.assertCommit(2, "add")
}

func TestCursor_RemovesMissingFile(t *testing.T) {
	f := newMemoryFixture(t, "id,a")
	f.setCursorRow(1, "x")
	f.requireSync()
	f.deleteFiles("lake/t/part-")
	f.requireSync()
	f.assertCommit(1, "remove")
}

func TestCursor_RefusesIncompatibleColumns(t *testing.T) {
	for name, change := range map[string]func(*fixture){
		"type":      func(f *fixture) { f.table.Columns[1].Kind = record.Bytes },
		"case":      func(f *fixture) { f.table.Columns[1].Name = "A" },
		"partition": func(f *fixture) { f.job.PartitionBy = []string{"a"} },
		"no partition": func(f *fixture) {
			f.job.PartitionBy = nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newMemoryFixture(t, "id,a,b")
			f.job.PartitionBy = []string{"b"}
			f.setCursorRow(1, "x", "y")
			f.requireSync()
			change(f)
			f.setCursorRow(2, "x", "y")
			_ = exporttest.RequireError(t, f.trySync(), export.ErrSchema, export.CodeSchemaChange)
			f.assertCommit(1, "")
		})
	}
}

// compactFiles commits the replacement of all data files with one of another writer, as OPTIMIZE does.
func (f *fixture) compactFiles(version int) {
	commit := `{"add":{"path":"compacted.parquet","partitionValues":{},"size":1,"dataChange":false}}` + "\n"
	for _, name := range f.listFiles("lake/t/part-") {
		commit += fmt.Sprintf(`{"remove":{"path":"part-%s","deletionTimestamp":%d,"dataChange":false}}`+"\n",
			name, time.Now().UnixMilli())
	}
	f.putFile("lake/t/compacted.parquet", "x")
	f.putFile(getCommitName(version), commit)
}

func TestCursor_RefusesCompactedFileOfFailedSync(t *testing.T) {
	f := newMemoryFixture(t, "id,a")
	f.setCursorRow(1, "x")
	f.requireSync()
	manifest := f.store.GetFiles()["lake/_sync.manifest"]
	f.setCursorRow(2, "y")
	f.requireSync()
	f.putFile("lake/_sync.manifest", manifest) // as after a failure between the log and the manifest
	f.compactFiles(2)
	_ = exporttest.RequireError(t, f.trySync(), export.ErrSchema, export.CodeSchemaChange)
	f.assertCommit(3, "")
}

func TestCursor_AppendsAfterCompactionAndRebuiltState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newMemoryFixture(t, "id,a")
		f.setCursorRow(1, "x")
		f.requireSync()
		f.compactFiles(1)
		f.deleteFiles("lake/_sync.manifest")
		time.Sleep(time.Minute)
		f.requireSync()
		f.compactFiles(3)
		f.setCursorRow(2, "y")
		f.requireSync()
		f.assertCommit(4, "add")
	})
}

func TestCursor_RefusesMissingLogAfterCompaction(t *testing.T) {
	f := newMemoryFixture(t, "id,a")
	f.setCursorRow(1, "x")
	f.requireSync()
	f.deleteFiles("lake/t/_delta_log/")
	f.requireSync()
	f.assertCommit(0, "protocol metaData add")

	f.compactFiles(1)
	f.deleteFiles("lake/t/part-")
	f.deleteFiles("lake/t/_delta_log/")
	_ = exporttest.RequireError(t, f.trySync(), export.ErrSchema, export.CodeSchemaChange)
	f.assertCommit(0, "")
}

func TestCursor_KeepsInferredScaleAfterNewColumn(t *testing.T) {
	f := newMemoryFixture(t, "id,amount")
	f.table.Columns[1].Kind = record.Decimal
	f.setCursorRow(1, "123456789012.5")
	f.requireSync()
	f.addColumn("added", record.Decimal, "1")
	f.setCursorRow(2, "1", "2.5")
	f.requireSync()
	f.assertCommit(1, "metaData add")
}
