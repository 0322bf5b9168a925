package sqlrows_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/parquet"
	"github.com/millrace/millrace/export/sqlrows"
)

// fakeDriver is a driver, and the result of each query: rowCount rows from getRow.
type fakeDriver struct {
	driver.Conn
	types     []string
	rowCount  int
	getRow    func(n int) []driver.Value
	readCount int
}

func (c *fakeDriver) Connect(context.Context) (driver.Conn, error) { return c, nil }
func (c *fakeDriver) Driver() driver.Driver                        { return nil }
func (c *fakeDriver) Close() error                                 { return nil }
func (c *fakeDriver) Columns() []string                            { return c.types }
func (c *fakeDriver) ColumnTypeDatabaseTypeName(i int) string      { return c.types[i] }

func (c *fakeDriver) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	return c, nil
}

func (c *fakeDriver) Next(values []driver.Value) error {
	if c.readCount == c.rowCount {
		return io.EOF
	}
	copy(values, c.getRow(c.readCount))
	c.readCount++
	return nil
}

func (c *fakeDriver) newSource(t testing.TB) export.Source {
	db := sql.OpenDB(c)
	t.Cleanup(func() { _ = db.Close() })
	return querySource(t, db, "")
}

func newSingleColumn(typeName string, values ...driver.Value) *fakeDriver {
	getRow := func(index int) []driver.Value { return values[index : index+1] }
	return &fakeDriver{types: []string{typeName}, rowCount: len(values), getRow: getRow}
}

type fakeDecimal struct{}

func (fakeDecimal) Decompose([]byte) (byte, bool, []byte, int32) { return 0, false, nil, 0 }

func TestFrom_DriverValues(t *testing.T) {
	east := time.FixedZone("", 2*3600)
	for _, c := range []struct {
		typeName string
		value    driver.Value
		expected string
	}{
		{"INT", []byte("-12"), `-12`},
		{"INT", "012", `"012"`},
		{"INT", []byte{0xff}, `"\\xff"`},
		{"UNSIGNED BIGINT", []byte("18446744073709551615"), `18446744073709551615`},
		{"UNSIGNED BIGINT", uint64(math.MaxUint64), `18446744073709551615`},
		{"DOUBLE", []byte("1e300"), `1e+300`},
		{"FLOAT", float32(0.1), `0.1`},
		{"FLOAT4", 0.1, `0.1`},
		{"DECIMAL", []byte("-0.50"), `-0.50`},
		{"DECIMAL(5, 2)", "007.50", `"007.50"`},
		{"NUMERIC", "1.", `"1."`},
		{"NUMERIC", "", `""`},
		{"JSON", []byte(`{"a": 1}`), `{"a": 1}`},
		{"JSON", `{"a"`, `"{\"a\""`},
		{"UUID", "123E4567-e89b-12d3-a456-426614174000", `"123E4567-e89b-12d3-a456-426614174000"`},
		{"VARCHAR", []byte("é"), `"é"`},
		{"VARBINARY", []byte("a"), `"\\x61"`},
		{"BLOB", []byte(nil), `"\\x"`},
		{"DATETIME", []byte("0000-00-00 00:00:00"), `"0000-00-00 00:00:00"`},
		{"DATE", time.Date(1999, 1, 2, 0, 0, 0, 0, east), `"1999-01-02"`},
		{"DATE", time.Date(2024, 1, 2, 3, 0, 0, 0, time.UTC), `"2024-01-02T03:00:00"`},
		{"DATETIME", time.Date(2024, 1, 2, 3, 0, 0, 0, east), `"2024-01-02T01:00:00+00:00"`},
		{"TIME", time.Date(0, 1, 1, 3, 4, 5, 6, time.UTC), `"03:04:05.000000006"`},
		{"Int8", int8(-3), `-3`},
		{"Nullable", new("text"), `"text"`},
		{"Nullable", sql.NullInt64{}, `null`},
	} {
		source := newSingleColumn(c.typeName, c.value).newSource(t)
		actual := exportToString(t, export.Job{Source: source, Format: export.JSONLines{}})
		exporttest.AssertEqual(t, actual, `{"`+c.typeName+`":`+c.expected+"}\n")
	}
	for _, value := range []driver.Value{map[string]int{}, fakeDecimal{}} {
		_, err := export.Job{Source: newSingleColumn("odd", nil, value).newSource(t)}.Write(t.Context(), io.Discard)
		valueError, ok := errors.AsType[*export.ValueError](err)
		if !ok || valueError.Row != 2 || valueError.Column != "odd" {
			t.Errorf("unexpected error: %v", err)
		}
	}
}

func TestFrom_ValueDiffersFromSample(t *testing.T) {
	newSource := func() export.Source {
		return (&fakeDriver{types: []string{"INT"}, rowCount: 5000, getRow: func(n int) []driver.Value {
			if n == 4999 {
				return []driver.Value{1.5}
			}
			return []driver.Value{int64(n)}
		}}).newSource(t)
	}
	_, err := export.Job{Source: newSource(), Format: parquet.Format{}}.Write(t.Context(), io.Discard)
	valueError, ok := errors.AsType[*export.ValueError](err)
	if !ok || valueError.Row != 5000 || valueError.Value != "1.5" {
		t.Errorf("unexpected error: %v", err)
	}
	actual := readParquet(t, export.Job{Source: newSource(), AsText: []string{"INT"}})
	isText := strings.HasPrefix(actual, "INT string ['0', '1', ") && strings.HasSuffix(actual, "'4998', '1.5']\n")
	if !isText || strings.Count(actual, ",") != 4999 {
		t.Errorf("output = %.80s ... of %d bytes", actual, len(actual))
	}
}

func TestFrom_UsageErrors(t *testing.T) {
	requireUsageError := func(job export.Job, option string) {
		t.Helper()
		err := exporttest.RequireFailure(t, job, export.ErrUsage, export.CodeInvalidOption)
		exporttest.AssertEqual(t, err.Option, option)
	}
	requireUsageError(export.Job{Source: sqlrows.From(nil)}, "Job.Source")
	job := export.Job{Source: newSingleColumn("n", int64(1)).newSource(t), Query: "SELECT 2"}
	requireUsageError(job, "Job.Query")
	job.Query = ""
	exporttest.AssertEqual(t, exportToString(t, job), "n\n1\n")
	requireUsageError(job, "Job.Source")
}

func TestFrom_ExcludedAndMaskedColumns(t *testing.T) {
	row := []driver.Value{int64(1), map[string]int{}, "secret", int64(2)}
	rows := &fakeDriver{types: []string{"id", "unsupported", "email", "id"}, rowCount: 1}
	rows.getRow = func(int) []driver.Value { return row }
	job := export.Job{Source: rows.newSource(t), ExcludeColumns: []string{"unsupported"}}
	job.Masks = map[string]export.Mask{"email": export.MaskNull}
	exporttest.AssertEqual(t, exportToString(t, job), "id,email,id\n1,,2\n")
}

func TestFrom_UntypedColumnIsInferredFromAllRows(t *testing.T) {
	rows := &fakeDriver{types: []string{""}, rowCount: 5000, getRow: func(index int) []driver.Value {
		if index == 4999 {
			return []driver.Value{1.5}
		}
		return []driver.Value{int64(index)}
	}}
	actual := readParquet(t, export.Job{Source: rows.newSource(t)})
	if !strings.Contains(actual, " double ['0.0', ") || !strings.HasSuffix(actual, "'4998.0', '1.5']\n") {
		t.Errorf("output = %.80s ... of %d bytes", actual, len(actual))
	}
}

func TestFrom_Cancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	infinite := &fakeDriver{types: []string{"n"}, rowCount: -1, getRow: func(n int) []driver.Value {
		if n == 10 {
			cancel()
		}
		return nil
	}}
	_, err := export.Job{Source: infinite.newSource(t)}.Write(ctx, io.Discard)
	if !errors.Is(err, context.Canceled) || infinite.readCount != 11 {
		t.Errorf("error = %v after %d rows", err, infinite.readCount)
	}
}

func TestFrom_NoAllocationPerRow(t *testing.T) {
	const id = "123e4567-e89b-12d3-a456-426614174000"
	row := []driver.Value{int64(1 << 40), "text", []byte("12.50"), time.Now(), 1.5, id, nil}
	types := []string{"INT", "TEXT", "DECIMAL", "DATETIME", "REAL", "UUID", "JSON"}
	const rows = 50_000
	allocations := testing.AllocsPerRun(1, func() {
		c := &fakeDriver{types: types, rowCount: rows, getRow: func(int) []driver.Value { return row }}
		if _, err := (export.Job{Source: c.newSource(t)}).Write(t.Context(), io.Discard); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > rows/20 {
		t.Errorf("%v allocations for %d rows", allocations, rows)
	}
}
