package mysql

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/internal/testserver"
)

// These tests stop short of connecting, so that a mistake cannot reach somebody's server.

func TestConfig_Addresses(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for url, expected := range map[string]string{
		"mysql://u@db/shop":                         "tcp db:3306 u  shop",
		"MariaDB://u:a%40b@[::1]:7/a%2Fb%40":        "tcp [::1]:7 u a@b a/b@",
		"mysql://u:p@ss@db":                         "tcp db:3306 u p@ss ",
		"mysql://u:x@db/?user=v&password=a+b":       "tcp db:3306 v a+b ",
		"mysql://u@/shop?socket=/run/my.sock":       "unix /run/my.sock u  shop",
		"mysql://u@localhost?connect_timeout=":      "tcp localhost:3306 u  ",
		"mysql2://u:p@db/app?pool=5&encoding=utf8":  "tcp db:3306 u p app",
		"jdbc:mariadb://db:7/app?user=u&password=p": "tcp db:7 u p app",
		"mysql+mysqldb://u@/app?unix_socket=/s":     "unix /s u  app",
		"u:p@/:%?@tcp(db:7)/app?loc=Europe/Paris":   "tcp db:7 u p@/:%? app",
		"u:p@tcp([::1])/":                           "tcp [::1]:3306 u p ",
		"u@unix(/run/s)/app":                        "unix /run/s u  app",
		"u:p@/app":                                  "tcp localhost:3306 u p app",
		"mysql://u:a%40b@tcp(db:7)/app":             "tcp db:7 u a@b app",
	} {
		c, err := loadConfig(url)
		if err != nil {
			t.Fatalf("%s: %v", url, err)
		}
		actual := strings.Join([]string{c.network, c.address, c.user, c.password, c.database}, " ")
		if actual != expected {
			t.Errorf("%s: actual %q, expected %q", url, actual, expected)
		}
	}
}

func TestConfig_MalformedURLHidesPassword(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for _, url := range []string{
		"mysql://u:777%zz@db", "mysql://u:777/777@db/shop", "mysql://u:777?777@db", "mysql://u:777#777@db",
		"mysql://u:777?777=777@db", "mysql://u:7@777/777@db", "mysql://u:7 777@db", "mysql://u:777@db:x",
		"mysql://u:777777", "mysql:u:777@db", "u:777@tcp(db/shop", "postgres://u:777@db", "postgres://u:777@/db",
		"mysql://db?password=7&777", "mysql://db?password=7&a777=7", "mysql://u:7?a777=7@db",
		"mysql://db?password=777%", "mysql://u:777@db?ssl-mode=777", "mysql://u%00:777@db",
	} {
		if _, err := loadConfig(url); err == nil || strings.Contains(err.Error(), "777") {
			t.Errorf("%s: error = %v", url, err)
		}
	}
}

func TestConfig_MisplacedSeparatorHidesPassword(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	urls := []string{
		"mysql://db/app;password=S3cr3t", "mysql://db;pwd=S3cr3t", "mysql://u:S3cr3t:3306/app",
		"mysql://db?ssl-ca=x;password=S3cr3t",
	}
	for _, valid := range []string{
		"mysql://u@db:3306/app?socket=/s&password=S3cr3t&ssl-mode=disabled",
		"mysql://u:S3cr3t@db:3306/app?ssl-mode=disabled",
		"u:S3cr3t@tcp(db:3306)/app?tls=false",
	} {
		urls = append(urls, exporttest.MutateSeparators(valid)...)
	}
	for _, url := range urls {
		c, err := loadConfig(url)
		shown := fmt.Sprint(err)
		if err == nil {
			shown = c.address + c.user + c.database
		}
		if strings.Contains(shown, exporttest.Password) {
			t.Errorf("%q shows its password: %s", url, shown)
		}
	}
}

func describeTLS(url string) string {
	c, err := loadConfig(url)
	switch {
	case err != nil:
		return "error"
	case c.tlsPolicy.config == nil:
		return "disabled"
	case !c.tlsPolicy.isRequired:
		return "preferred"
	case c.tlsPolicy.config.InsecureSkipVerify:
		return "required"
	}
	return "verified"
}

func TestConfig_TLSParameters(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for expected, queries := range map[string][]string{
		"disabled": {"useSSL=false", "tls=false", "ssl_disabled=True", "sslMode=disable"},
		"preferred": {
			"tls=preferred", "verifyServerCertificate=false", "ssl_disabled=false", "trustServerCertificate=false",
		},
		"required": {
			"ssl=true", "useSSL=true", "useSSL=false&requireSSL=true", "ssl=1&ssl-mode=disabled", "tls=skip-verify",
			"sslMode=REQUIRED", "sslmode=require", "sslaccept=accept_invalid_certs", `ssl={"rejectUnauthorized":false}`,
			"useSSL=true&trustServerCertificate=true",
		},
		"verified": {
			"tls=true", "sslaccept=strict", `ssl={"rejectUnauthorized":true}`, "sslMode=verify-full",
			"useSSL=true&verifyServerCertificate=true", "ssl_verify_identity=True",
			"useSSL=true&trustServerCertificate=false", "trustServerCertificate=false&sslMode=REQUIRED",
		},
		"error": {
			"tls=custom", "ssl=Amazon%20RDS", `ssl={"ca":"x"}`, "sslidentity=a.p12", "trustCertificateKeyStoreUrl=a",
			"sslcert=missing.pem", "ssl_cipher=a",
		},
	} {
		for _, query := range queries {
			if actual := describeTLS("mysql://u@db?" + query); actual != expected {
				t.Errorf("%s: TLS is %s, expected %s", query, actual, expected)
			}
		}
	}
}

func TestConfig_OtherParameters(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for _, query := range []string{"connect_timeout=2", "connectTimeout=1500", "timeout=2s"} {
		if c, err := loadConfig("mysql://u@db?" + query); err != nil || c.connectTimeout != 2*time.Second {
			t.Errorf("%s: config = %+v, error = %v, expected a timeout of 2s", query, c, err)
		}
	}
	if _, err := loadConfig("mysql://u:p@db?init_command=x"); !strings.Contains(fmt.Sprint(err), "init_command") {
		t.Errorf("error = %v, expected it to name the parameter", err)
	}
	location := URL("app:secret@tcp(db)/shop?tls=true").(source).GetLocation()
	exporttest.AssertEqual(t, location, "mysql://app@db:3306/shop")
}

func FuzzParseURL(f *testing.F) {
	f.Add("jdbc:mysql://u:p@db:3306/app?ssl=true&connectTimeout=5")
	f.Add("u:p@tcp(db:3306)/app?tls=true")
	f.Fuzz(func(t *testing.T, input string) {
		o, err := parseURL(input)
		if (o == nil) == (err == nil) {
			t.Errorf("options = %v, error = %v", o, err)
		}
	})
}

func TestOptionFile_TLSOptions(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for text, expected := range map[string]string{
		"[client-mariadb]\nssl-verify-server-cert":                         "verified",
		"[client-server]\nssl-verify-server-cert=1":                        "verified",
		"[mariadb-client]\nloose-enable-ssl-verify-server-cert":            "verified",
		"[mysql]\nssl-mode=VERIFY_IDENTITY":                                "verified",
		"[mysql]\nssl-mode=VERIFY_IDENTITY\n[client-mariadb]\nskip-ssl":    "verified",
		"[client]\nssl-verify-server-cert\n[mysql]\nssl-mode=PREFERRED":    "verified",
		"[client]\nssl-verify-server-cert\nskip-ssl-verify-server-cert":    "required",
		"[client]\nssl\nssl-mode=PREFERRED":                                "required",
		"[client]\nssl-capath=" + home:                                     "required",
		"[client]\nssl-verify-server-cert\n[client-mariadb]\ndisable-ssl":  "disabled",
		"[mysqld]\nssl-verify-server-cert\n[mysqldump]\nssl-mode=DISABLED": "preferred",
		"[client]\nssl-fp=00":                                              "error",
	} {
		if err := os.WriteFile(filepath.Join(home, ".my.cnf"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		actual := describeTLS("mysql://u@db")
		if actual != expected {
			t.Errorf("%q: actual %s, expected %s", text, actual, expected)
		}
	}
}

func TestOptionFile_MatchesMySQL(t *testing.T) {
	reference, err := testserver.FindProgram("mysql", "my_print_defaults")
	if err != nil {
		t.Fatal(err)
	}
	directory := t.TempDir()
	values := []string{
		"plain", "a b  ", `"a#b" # c`, "a#b", `'a"b'`, `"a\"#b"`, `a\sb\tc\\d\qe\`, "`a`", `"""a"""`,
		`"a`, "a=b;c", "%(k0)s", `"`, `''`, "é",
	}
	text := "[other]\nk0=no\n  [Client] # c\n!includedir " + directory + "\n"
	for i, v := range values {
		text += " k" + string(rune('a'+i)) + " = " + v + "\n"
	}
	path := filepath.Join(directory, "main")
	for name, text := range map[string]string{
		"main": text, "more.cnf": "[client]\nmore=yes\n[other]\n", "less.txt": "[client]\nless=no\n",
	} {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command(reference, "--defaults-file="+path, "client")
	cmd.Env = []string{"HOME=" + directory} // where MySQL's version looks for .mylogin.cnf
	printed, err := testserver.RunCommand(cmd)
	actual := options{}
	if err := errors.Join(err, actual.readFile(path, 0)); err != nil {
		t.Fatal(err)
	}
	if len(actual) != len(values)+1 || strings.Count(string(printed), "\n") != len(actual) {
		t.Fatalf("actual %q; the reference printed %q", actual, printed)
	}
	for line := range strings.Lines(string(printed)) {
		if name, expected, _ := strings.Cut(line[2:len(line)-1], "="); actual[name] != expected {
			t.Errorf("%s: actual %q, expected %q", name, actual[name], expected)
		}
	}
}
