package postgres

import (
	"encoding/json/v2"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace/millrace/export/internal/exporttest"
)

// These tests do not connect, so that a mistake cannot reach a real server.

// checkPasswordHidden fails if the error for text, or a setting that errors show, has the password.
func checkPasswordHidden(t *testing.T, text string) {
	t.Helper()
	config, err := parseConfig(text)
	shown := fmt.Sprint(err)
	if err == nil {
		shown = fmt.Sprint(config.Host, config.User, config.Database, config.RuntimeParams)
		for _, fallback := range config.Fallbacks {
			shown += fallback.Host
		}
	}
	if strings.Contains(shown, exporttest.Password) {
		t.Errorf("%q shows its password: %s", text, shown)
	}
}

func TestParseConfig_RedactsMalformedStrings(t *testing.T) {
	for _, text := range []string{
		"host=db;user=u;password=S3cr3t", "postgres://db/app&password=S3cr3t", "postgres://db;password=S3cr3t/app",
		"user= password=S3cr3t", "connect_timeout=5;pwd=S3cr3t", "postgres://db/app?sslrootcert=/none;Password=S3cr3t",
		"password=a host=db;password=S3cr3t", "postgres://db/app%26password%3DS3cr3t", "postgres://u:S3cr3t:5432/app",
		"DATABASE_URL=postgres://u:S3cr3t@db/app", "jdbc:postgresql://u:S3cr3t@db/app?ssl=true",
		"dbname=postgres://u:S3cr3t@db",
		"service=x,password=S3cr3t", "connect_timeout='5 password=S3cr3t'",
	} {
		checkPasswordHidden(t, text)
	}
	for _, valid := range []string{
		"host=db port=5432 connect_timeout=5 user=u password=S3cr3t dbname=app",
		"postgres://u@db:5432/app?connect_timeout=5&password=S3cr3t&sslmode=disable",
		"postgres://u:S3cr3t@db:5432/app?sslmode=disable",
		"jdbc:postgresql://db:5432/app?currentSchema=s&password=S3cr3t&ssl=true",
	} {
		for _, text := range exporttest.MutateSeparators(valid) {
			checkPasswordHidden(t, text)
		}
	}
}

func TestParseConfig_PasswordsResemblingSettings(t *testing.T) {
	for text, expected := range map[string]string{
		"host=db password='a;pwd=b'":                                     "a;pwd=b",
		"application_name='it\\'s' password = x":                         "x",
		"options='-c app.bypass=on -c app.password=y' password=x":        "x",
		"user=IAM:me@example.com application_name=job:1@host password=x": "x",
		"host=::1 sslpassword=k password=x":                              "x",
		"postgres://u:pass=word@db/app":                                  "pass=word",
		"postgres://compass:x@bypass:5432/app":                           "x",
		"postgres://u@[::1]/app?password=pwd%3D1":                        "pwd=1",
		"postgres://db/app?sslpassword=k&password=x":                     "x",
		"postgres://u:x@db/app?passfile=/none&port=1":                    "x",
		"host=db password='' ":                                           "",
	} {
		if config, err := parseConfig(text); err != nil || config.Password != expected {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestPlanNode_NestedCustomScan(t *testing.T) {
	const parent = `{"Node Type": "Append", "Plans": [{"Node Type": "Seq Scan"}, {"Node Type": "%s"}]}`
	for plan, expected := range map[string]bool{
		`{"Node Type": "Custom Scan", "Custom Plan Provider": "Citus Adaptive"}`: true,
		fmt.Sprintf(parent, "Custom Scan"):                                       true,
		fmt.Sprintf(parent, "Foreign Scan"):                                      false,
	} {
		var root planNode
		if err := json.Unmarshal([]byte(plan), &root); err != nil || root.hasNode("Custom Scan") != expected {
			t.Errorf("%s: %v, expected %t", plan, err, expected)
		}
	}
}

func TestTranslateURL(t *testing.T) {
	t.Setenv("PGSSLKEY", "")
	const jdbcWithoutValidation = "jdbc:postgresql://db/a?ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory"
	for text, expected := range map[string]string{
		"postgresql+asyncpg://u:p?w@db/a?ssl=require":  "postgres://u:p?w@db/a?sslmode=require",
		"postgres://db/a?ssl=true&sslmode=prefer":      "postgres://db/a?sslmode=require",
		"postgres://db/a?ssl=false&supa=base-pooler.x": "postgres://db/a?",
		"postgres://db/a?sslmode=no-verify":            "postgres://db/a?sslmode=require",
		"postgres://db/a?sslaccept=strict&sslcert=c":   "postgres://db/a?sslrootcert=c&sslmode=verify-full",
		"postgres://db/a?sslmode=mistyped&ssl=1":       "postgres://db/a?sslmode=mistyped",
		"jdbc:postgresql://db/a?ssl":                   "postgres://db/a?sslmode=verify-full",
		"jdbc:postgresql://db/a?ApplicationName=a+b":   "postgres://db/a?application_name=a%20b",
		"jdbc:postgresql://db?targetServerType=master": "postgres://db?target_session_attrs=primary",
		jdbcWithoutValidation:                          "postgres://db/a?sslmode=require",
		"postgres://db/a?ssl=true&sslmode=disable":     "",
		"postgres://db/a?ssl=maybe":                    "",
	} {
		if actual, err := translateURL(text); actual != expected || (err != nil) != (expected == "") {
			t.Errorf("translateURL(%q) = %q, %v; expected %q", text, actual, err, expected)
		}
	}
}
