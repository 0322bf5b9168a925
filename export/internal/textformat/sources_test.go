package textformat_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/mysql"
	"github.com/millrace/millrace/export/postgres"
	"github.com/millrace/millrace/export/sqlite"
	"github.com/millrace/millrace/internal/testserver"
)

// getInvoicesScript returns SQL for a table whose last column has the given type.
func getInvoicesScript(timestampType string) string {
	return fmt.Sprintf(`CREATE TABLE invoices (
			id int PRIMARY KEY, total decimal(8, 2), rate float, paid boolean, note text, due date, sent %s);
		INSERT INTO invoices VALUES (1, -0.59, 2.5, true, 'v1.0', '2024-01-31', '2024-02-01 13:05:09'),
			(2, NULL, NULL, false, '', NULL, NULL);`, timestampType)
}

func checkFixedSpecification(t *testing.T, job export.Job) {
	job.Tables = []string{"invoices"}
	job.Format = export.CSV{
		Delimiter: ';', Quote: export.QuoteNonNumeric, CRLF: true, True: "Sí", False: "No", DecimalSeparator: ',',
		DateFormat: "%d.%m.%Y", TimestampFormat: "%d.%m.%Y %H:%M", Encoding: "windows-1252", Footer: "END;{{.Rows}}",
	}
	var actual strings.Builder
	_, err := job.Write(t.Context(), &actual)
	requireSuccess(t, err)
	exporttest.AssertEqual(t, actual.String(), `"id";"total";"rate";"paid";"note";"due";"sent"`+"\r\n"+
		"1;-0,59;2,5;\"S\xed\";"+`"v1.0";"31.01.2024";"01.02.2024 13:05"`+"\r\n"+`2;;;"No";"";;`+"\r\nEND;2\r\n")
}

func TestCSV_FixedSpecificationOnEachSource(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "invoices.db")
		_, err := testserver.RunSQLite(path, getInvoicesScript("datetime"))
		requireSuccess(t, err)
		checkFixedSpecification(t, export.Job{Source: sqlite.File(path)})
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		server, err := testserver.StartPostgres()
		requireSuccess(t, err)
		defer server.Stop()
		for zone, timestampType := range map[string]string{"UTC": "timestamp", "Asia/Kolkata": "timestamptz"} {
			database, err := server.NewDatabase("SET timezone = '" + zone + "';" + getInvoicesScript(timestampType))
			requireSuccess(t, err)
			checkFixedSpecification(t, export.Job{Source: postgres.URL(server.URL(database)), TimeZone: zone})
		}
	})
	t.Run("mariadb", func(t *testing.T) {
		t.Parallel()
		server, err := testserver.StartMariaDB()
		requireSuccess(t, err)
		defer server.Stop()
		database, err := server.NewDatabase(getInvoicesScript("datetime"))
		requireSuccess(t, err)
		checkFixedSpecification(t, export.Job{Source: mysql.URL(server.URL(database))})
	})
}
