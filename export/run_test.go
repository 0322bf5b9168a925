package export_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/pool"
)

func TestWrite_KeepsRowOrder(t *testing.T) {
	pool.CheckLeaks(t)
	for seed, jobs := range []int{1, 2, 16} {
		source, lines := generateSource(uint64(seed), 60)
		source.BatchRows = 100 * seed
		var last export.Progress
		actual := writeToString(
			t,
			export.Job{Source: source, Jobs: jobs, Progress: func(p export.Progress) { last = p }},
		)
		exporttest.AssertEqual(t, actual, "n,s\n"+strings.Join(lines, ""))
		if last.Rows != int64(len(lines)) || last.Bytes != int64(len(actual)) || last.Fraction != 1 {
			t.Errorf("the last progress is %+v", last)
		}
	}
}

func decompressGzip(data []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

func TestRun_SplitFilesAreValidAndWithinLimits(t *testing.T) {
	pool.CheckLeaks(t)
	source, expected := generateSource(7, 12)
	for _, job := range []export.Job{
		{MaxRows: 1000}, {MaxRows: int64(len(expected))}, {MaxFileSize: 5000}, {MaxFileSize: 300_000},
		{MaxRows: 700, MaxFileSize: 100_000},
		{MaxFileSize: 30_000, Format: export.Compressed{Format: export.JSON{}, Codec: compress.Gzip}},
	} {
		t.Run(fmt.Sprintf("%d rows, %d bytes", job.MaxRows, job.MaxFileSize), func(t *testing.T) {
			job.Source, job.Format = source, cmp.Or[export.Format](job.Format, export.JSON{})
			var output exporttest.Memory
			result, err := job.Run(t.Context(), &output)
			exporttest.RequireNoError(t, err)
			var actual []string
			for i, file := range output.GetFiles() {
				data := file.Bytes()
				if job.Format != (export.JSON{}) {
					data, err = decompressGzip(data)
				}
				var rows []struct{ N, S string }
				exporttest.RequireNoError(t, errors.Join(err, json.Unmarshal(data, &rows)))
				for _, row := range rows {
					actual = append(actual, row.N+","+row.S+"\n")
				}
				info := result.Files[i]
				if info.Rows != int64(len(rows)) || info.Bytes != int64(file.Len()) {
					t.Errorf("%+v describes %d rows in %d bytes", info, len(rows), file.Len())
				}
				checkFileLimits(t, job, info, i == len(result.Files)-1)
			}
			if !slices.Equal(actual, expected) {
				t.Error("the rows differ")
			}
		})
	}
	err := exporttest.RequireFailure(
		t,
		export.Job{Source: source, MaxFileSize: 10},
		export.ErrUsage,
		export.CodeInvalidOption,
	)
	exporttest.AssertEqual(t, err.Option, "Job.MaxFileSize")
}

func checkFileLimits(t *testing.T, job export.Job, file export.FileInfo, isLast bool) {
	t.Helper()
	if file.Rows > cmp.Or(job.MaxRows, math.MaxInt64) || file.Bytes > cmp.Or(job.MaxFileSize, math.MaxInt64) {
		t.Errorf("%+v exceeds a limit", file)
	}
	isFull := file.Rows == job.MaxRows || job.MaxFileSize > 0 && file.Bytes >= job.MaxFileSize/3
	isFull = isFull || job.MaxRows > 0 && job.MaxFileSize > 0 // a remainder ends at the next multiple of MaxRows
	if file.Rows == 0 || !isFull && !isLast {
		t.Errorf("%+v is too small", file)
	}
}

func TestWrite_FailureOmitsTrailer(t *testing.T) {
	pool.CheckLeaks(t)
	injected := errors.New("injected")
	source, _ := generateSource(3, 60)
	source.OnScan = func(_ context.Context, _ int, _ *exporttest.FakeTable, split int) error {
		if split == 59 {
			return injected
		}
		return nil
	}
	var output bytes.Buffer
	_, err := export.Job{Source: source, Format: export.Compressed{Codec: compress.Gzip}}.Write(t.Context(), &output)
	if _, readErr := decompressGzip(output.Bytes()); readErr == nil {
		t.Error("the output is a valid gzip stream")
	}
	if !errors.Is(err, injected) || !errors.Is(err, export.ErrSource) {
		t.Errorf("error = %v", err)
	}
}

func TestWrite_ReportsWriterErrors(t *testing.T) {
	pool.CheckLeaks(t)
	source, _ := generateSource(3, 60)
	for expected, writer := range map[error]exporttest.WriterFunc{
		io.ErrClosedPipe: func([]byte) (int, error) { return 0, io.ErrClosedPipe },
		io.ErrShortWrite: func(p []byte) (int, error) { return len(p) - 1, nil },
	} {
		_, err := export.Job{Source: source}.Write(t.Context(), writer)
		if !errors.Is(err, expected) || !errors.Is(err, export.ErrDestination) {
			t.Errorf("error = %v, expected %v", err, expected)
		}
	}
}

func TestRun_MalformedRowFails(t *testing.T) {
	source := exporttest.NewSource(exporttest.NewTable("t", "a,b", "one cell"))
	for _, job := range []export.Job{
		{}, {Masks: map[string]export.Mask{"a": export.MaskNull}}, {PartitionBy: []string{"b"}},
	} {
		job.Source = source
		if _, err := job.Run(t.Context(), new(exporttest.Memory)); !errors.Is(err, record.ErrMalformedRow) {
			t.Errorf("error = %v", err)
		}
	}
}

func TestRun_InvalidOptions(t *testing.T) {
	for _, c := range []struct {
		option string
		job    export.Job
	}{
		{"Job.Tables", export.Job{Tables: []string{"t"}, Query: "q"}},
		{"Job.Query", export.Job{Query: " ;\r\n"}},
		{"Job.Where", export.Job{Query: "q", Where: "w"}},
		{"Job.Where", export.Job{Tables: []string{"t*"}, Where: "w"}},
		{"Job.Jobs", export.Job{Jobs: -1}},
		{"Job.AsText", export.Job{AsText: []string{"b"}}},
		{"Job.Args", export.Job{Query: "q", Args: []any{struct{}{}}}},
		{"Job.MaskKey", export.Job{Masks: map[string]export.Mask{"a": export.MaskHash}}},
		{"Job.Masks", export.Job{Masks: map[string]export.Mask{"a": "rot13"}}},
		{"Job.Masks", export.Job{Masks: map[string]export.Mask{"other.a": export.MaskNull}}},
		{"Job.ExcludeColumns", export.Job{ExcludeColumns: []string{"b"}}},
		{"Job.ExcludeColumns", export.Job{ExcludeColumns: []string{"a"}}},
		{"Job.Rules", export.Job{Rules: []export.TableRule{{Table: "other", Where: "w"}}}},
		{"Job.PartitionBy", export.Job{PartitionBy: []string{"a"}}},
		{"Job.PartitionBy", export.Job{PartitionBy: []string{"a:week"}}},
	} {
		source := exporttest.NewSource(exporttest.NewTable("t", "a", "1"))
		c.job.Source = source
		err := exporttest.RequireFailure(t, c.job, export.ErrUsage, export.CodeInvalidOption)
		if err.Option != c.option || source.ScanCount.Load() > 0 {
			t.Errorf("%v: option = %q after %d scans, expected %q", err, err.Option, source.ScanCount.Load(), c.option)
		}
	}
}

func TestRun_InvalidFormats(t *testing.T) {
	for _, format := range []export.Format{
		export.CSV{Delimiter: '"'},
		export.TSV{Null: new("a\tb")},
		export.Template{Row: "{{if .a}}{{else}}{{printf `%s` $.c}}{{end}}"},
		export.Template{Row: "{{.a"},
		export.Template{Row: "x", Footer: "{{.a}}"},
		export.Compressed{},
		export.Compressed{Codec: compress.Gzip, Format: export.Compressed{Codec: compress.Gzip}},
	} {
		job := export.Job{Source: exporttest.NewSource(exporttest.NewTable("t", "a", "1")), Format: format}
		_ = exporttest.RequireFailure(t, job, export.ErrUsage, export.CodeInvalidOption)
	}
}

func TestRun_TemplateIsCheckedForEveryTableFirst(t *testing.T) {
	source := exporttest.NewSource(exporttest.NewTable("first", "a", "1"), exporttest.NewTable("second", "b", "1"))
	job := export.Job{Source: source, AllTables: true, Format: export.Template{Row: "{{.a}}"}}
	err := exporttest.RequireFailure(t, job, export.ErrUsage, export.CodeInvalidOption)
	if err.Table.Name != "second" || source.ScanCount.Load() > 0 {
		t.Errorf("error = %v after %d scans", err, source.ScanCount.Load())
	}
}

// A pingedSource has a server that answers pings, or does not.
type pingedSource struct {
	*exporttest.FakeSource
	isResponsive bool
}

func (s pingedSource) Ping(ctx context.Context, _ []driver.SessionID) []driver.SessionID {
	if !s.isResponsive {
		<-ctx.Done()
	}
	return nil
}

func TestWatchdog_DistinguishesSlowQueryFromStoppedServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := exporttest.NewSource(exporttest.NewTable("t", "a", "late"))
		slow.OnScan = func(ctx context.Context, _ int, _ *exporttest.FakeTable, _ int) error {
			select {
			case <-time.After(time.Hour):
			case <-ctx.Done():
			}
			return ctx.Err()
		}
		exporttest.AssertEqual(t, writeToString(t, export.Job{Source: pingedSource{slow, true}}), "a\nlate\n")
		stopped := export.Job{Source: pingedSource{slow, false}}
		if err := exporttest.RequireFailure(t, stopped, export.ErrSource, export.CodeConnection); !err.Retryable {
			t.Error("the error is not retryable")
		}
	})
}

func TestRun_FilesDependOnlyOnRows(t *testing.T) {
	source, _ := generateSource(5, 40)
	for _, format := range []export.Format{
		export.CSV{}, export.JSON{}, export.Compressed{Codec: compress.Gzip}, export.Compressed{Codec: compress.Zstd},
	} {
		for _, maxFileSize := range []int64{0, 70_000, 1_500_000} {
			outputs := map[string]bool{}
			for i, batchRows := range []int{0, 777, 13} {
				source.BatchRows = batchRows
				job := export.Job{Source: source, Format: format, MaxFileSize: maxFileSize, Jobs: 1 + i}
				outputs[runInMemory(t, job)] = true
			}
			if len(outputs) != 1 {
				t.Errorf("%#v, limit %d: the files depend on the batch size", format, maxFileSize)
			}
		}
	}
}

func TestWrite_FailOnEmptyWritesNothing(t *testing.T) {
	for _, format := range []export.Format{export.CSV{}, export.JSON{}, export.Compressed{Codec: compress.Gzip}} {
		var output bytes.Buffer
		job := export.Job{Source: newSource([]record.Column{{Name: "a"}}), Format: format, FailOnEmpty: true}
		if _, err := job.Write(t.Context(), &output); !errors.Is(err, export.ErrEmpty) || output.Len() > 0 {
			t.Errorf("%#v: error = %v, after %q", format, err, output.Bytes())
		}
	}
}

func TestRun_PanicDiscardsOutput(t *testing.T) {
	const message = "in the caller's code"
	for name, run := range map[string]func(context.Context, *exporttest.FakeSource, *exporttest.Memory){
		"Progress": func(ctx context.Context, source *exporttest.FakeSource, output *exporttest.Memory) {
			_, _ = export.Job{Source: source, Progress: func(export.Progress) { panic(message) }}.Run(ctx, output)
		},
		"reader": func(ctx context.Context, source *exporttest.FakeSource, output *exporttest.Memory) {
			source.OnScan = func(context.Context, int, *exporttest.FakeTable, int) error { panic(message) }
			_, _ = export.Job{Source: source}.Run(ctx, output)
		},
		"writer": func(ctx context.Context, source *exporttest.FakeSource, _ *exporttest.Memory) {
			writer := exporttest.WriterFunc(func([]byte) (int, error) { panic(message) })
			_, _ = export.Job{Source: source}.Write(ctx, writer)
		},
	} {
		t.Run(name, func(t *testing.T) {
			pool.CheckLeaks(t)
			synctest.Test(t, func(t *testing.T) { // fails if a goroutine is left
				var output exporttest.Memory
				defer func() {
					exporttest.AssertContains(t, fmt.Sprint(recover()), message)
					if len(output.Store.GetFiles())+output.Store.CountStaged() > 0 {
						t.Error("the store is not empty")
					}
				}()
				source, _ := generateSource(2, 60)
				run(t.Context(), source, &output)
			})
		})
	}
}

// failOpens makes the first failureCount calls of Open fail with code, and returns the count of calls.
func failOpens(source *exporttest.FakeSource, failureCount int, code export.Code) *int {
	callCount := new(int)
	source.OnOpen = func(context.Context, *driver.Request) error {
		*callCount++
		if *callCount <= failureCount {
			return driver.NewSourceError(code, "injected")
		}
		return nil
	}
	return callCount
}

func TestRun_RetriesOnlyRetryableErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := exporttest.NewSource(exporttest.NewTable("t", "a", "1"))
		var log strings.Builder
		job := export.Job{Source: source, Retries: 2, Logger: slog.New(slog.NewTextHandler(&log, nil))}
		failOpens(source, 2, export.CodeConnection)
		exporttest.AssertEqual(t, runInMemory(t, job), "# t\na\n1\n")
		exporttest.AssertContains(t, log.String(), "retry=2", "planned table", "published file")

		for code, expected := range map[export.Code]int{export.CodeConnection: 3, export.CodePermission: 1} {
			callCount := failOpens(source, 9, code)
			_ = exporttest.RequireFailure(t, job, export.ErrSource, code)
			if *callCount != expected {
				t.Errorf("%s: %d attempts, expected %d", code, *callCount, expected)
			}
		}
	})
}

func TestWrite_IsNotRestartedAfterOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := exporttest.NewSource(exporttest.NewTable("t", "a", "1", "2"))
		source.OnScan = func(_ context.Context, _ int, _ *exporttest.FakeTable, split int) error {
			if split == 0 {
				return nil
			}
			time.Sleep(time.Second) // until the first split has been written
			return driver.NewSourceError(export.CodeConnection, "injected")
		}
		var output strings.Builder
		_, err := export.Job{Source: source, Retries: 3, Jobs: 1}.Write(t.Context(), &output)
		_ = exporttest.RequireError(t, err, export.ErrSource, export.CodeConnection)
		if source.ScanCount.Load() != 2 {
			t.Errorf("%d scans wrote %q", source.ScanCount.Load(), output.String())
		}
	})
}

func TestWrite_MaxRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		splits := slices.Repeat([]string{strings.Repeat("x", 100_000)}, 50)
		started := time.Now()
		writeToString(
			t,
			export.Job{
				Source:  exporttest.NewSource(exporttest.NewTable("t", "a", splits...)),
				MaxRate: 500_000,
				Jobs:    4,
			},
		)
		if elapsed := time.Since(started).Round(time.Second); elapsed != 10*time.Second { // in synthetic time
			t.Errorf("5 MB at 500 kB/s took %v", elapsed)
		}
	})
}
