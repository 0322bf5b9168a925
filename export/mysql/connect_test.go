package mysql_test

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/internal/testserver"
)

const password = `s3cret @/?#&%+'"\ and more than twenty bytes`

// createAccount creates a user with that password and the server's default authentication plugin.
func (db database) createAccount(clause string) {
	db.runSQL(fmt.Sprintf("SET sql_mode = NO_BACKSLASH_ESCAPES; CREATE USER %s@'%%' IDENTIFIED BY '%s' %s;"+
		"GRANT SELECT ON %[1]s.* TO %[1]s@'%%'",
		db.name, strings.ReplaceAll(password, "'", "''"), clause))
}

func (db database) buildURL(host, parameters string) string {
	return fmt.Sprintf("mariadb://%s@%s:%d/%s?%s",
		url.UserPassword(db.name, password), host, db.server.Port, db.name, parameters)
}

func (db database) isEncrypted(url string) bool {
	db.Helper()
	table := db.selectByServer("information_schema.SESSION_STATUS", "performance_schema.session_status")
	job := newQueryJob("SELECT VARIABLE_VALUE FROM " + table + " WHERE VARIABLE_NAME = 'Ssl_version'")
	return strings.Contains(db.exportText(withURL(url, job)), "TLS")
}

func TestSSLModes(t *testing.T) {
	forEachServer(t, "", func(db database) {
		db.createAccount("")
		otherCertFile, _, err := (&testserver.Process{Directory: db.TempDir()}).WriteCertificate()
		if err != nil {
			db.Fatal(err)
		}
		validCA, otherCA := "&ssl-ca="+db.server.CertFile, "&ssl-ca="+otherCertFile
		for parameters, expected := range map[string]bool{
			"ssl-mode=DISABLED": false, "": true, "ssl-mode=required": true, "ssl_mode=VERIFY_CA" + validCA: true,
			"ssl-mode=verify_identity" + validCA: true, "socket=" + db.server.Socket: false,
			"useSSL=true&serverTimezone=UTC": true, "tls=false": false,
			"ssl-mode=required&socket=" + db.server.Socket: true,
		} {
			db.runSQL("FLUSH PRIVILEGES") // makes MySQL ask for the password itself, not a proof of it
			for range 2 {
				if actual := db.isEncrypted(db.buildURL("127.0.0.1", parameters)); actual != expected {
					db.Errorf("%q: isEncrypted = %t", parameters, actual)
				}
			}
		}
		// The certificate does not name localhost.
		if !db.isEncrypted(db.buildURL("localhost", validCA[1:])) {
			db.Error("ssl-ca alone did not turn TLS on")
		}
		for parameters, code := range map[string]export.Code{
			"ssl-mode=verify_identity" + validCA: export.CodeTLS,
			otherCA[1:]:                          export.CodeTLS,
			"ssl-mode=verify_identity":           export.CodeTLS,
			"tls=true":                           export.CodeTLS,
			"ssl-mode=verify_ca":                 export.CodeInvalidOption,
			"ssl-mode=yes":                       export.CodeInvalidOption,
			"ssl-ca=" + db.TempDir() + "/none":   export.CodeInvalidOption,
		} {
			db.assertFailure(withURL(db.buildURL("localhost", parameters), newQueryJob("SELECT 1")), code)
		}
	})
}

func TestOptionFile(t *testing.T) {
	forEachServer(t, "", func(db database) {
		db.createAccount("")
		home := db.TempDir()
		db.Setenv("HOME", home)
		writeFile := func(name, text string) {
			text = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
			if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o600); err != nil {
				db.Fatal(err)
			}
		}
		identityJob := newQueryJob("SELECT CURRENT_USER() AS u, DATABASE() AS d")
		expectedIdentity := fmt.Sprintf("u,d\n%s@%%,%[1]s\n", db.name)

		escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(password)
		writeFile("secret.cnf", "[client]\npassword = \""+escaped+"\" # note\n")
		writeFile(".my.cnf",
			fmt.Sprintf("[client]\n; note\nuser=%s\ndatabase=%[1]s\nhost=127.0.0.1\nport=%d\nskip-ssl\n"+
				"!include %s/secret.cnf\n[mysqld]\nuser=other\n", db.name, db.server.Port, home))
		db.assertOutput(withURL("mysql://", identityJob), expectedIdentity)
		if db.isEncrypted("mysql://") || !db.isEncrypted("mysql://?ssl-mode=required") {
			db.Error("the URL's ssl-mode must override the file's, and the file's the default")
		}
		db.assertOutput(withURL("mysql://root:@/mysql", identityJob), "u,d\nroot@localhost,mysql\n")

		db.Setenv("MYSQL_PWD", password)
		writeFile(".my.cnf", fmt.Sprintf("[client]\npassword\nport=%d\nsocket=%s\n",
			db.server.Port, db.server.Socket))
		db.assertOutput(withURL("mysql://"+db.name+"@localhost/"+db.name, identityJob), expectedIdentity)
		if db.isEncrypted("mysql://" + db.name + "@localhost") {
			db.Error("localhost did not use the file's socket")
		}

		writeFile(".my.cnf", "!include "+home+"/.my.cnf")
		db.assertFailure(identityJob, export.CodeInvalidOption, "nested more than")
		writeFile(".my.cnf", "!include "+home+"/none")
		db.assertFailure(identityJob, export.CodeInvalidOption, "no such file")
	})
}

func TestNoPasswordInMessages(t *testing.T) {
	db := database{T: t, server: mariaDB}
	job := withURL(fmt.Sprintf("mysql://nobody:s3cret@127.0.0.1:%d/", mariaDB.Port), newQueryJob("SELECT 1"))
	err := db.getFailure(job)
	assertError(t, err, export.CodeAuthentication)
	if all := fmt.Sprintf("%+v %#v %+v %#v", err, err, job, job); strings.Contains(all, "s3cret") {
		t.Errorf("the password is in %s", all)
	}
}

// startFakeServer answers one connection with a script of packets, and returns all that the client sent.
func startFakeServer(t *testing.T, replies ...string) (url string, sent <-chan string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	received := make(chan string, 1)
	go func() {
		conn, err := listener.Accept()
		_ = listener.Close()
		var all []byte
		if err == nil {
			_, _ = io.WriteString(conn, strings.Join(replies, ""))
			all, _ = io.ReadAll(conn)
			_ = conn.Close()
		}
		received <- string(all)
	}()
	return "mysql://me:s3cret@" + listener.Addr().String(), received
}

func buildPacket(sequence byte, payload string) string {
	return string([]byte{byte(len(payload)), 0, 0, sequence}) + payload
}

func TestHandshake_UnexpectedServers(t *testing.T) {
	greeting := buildPacket(0, "\x0a8.0.0\x00\x01\x00\x00\x0012345678\x00\x00\x82\x2d\x02\x00\x08\x00\x15"+
		strings.Repeat("\x00", 10)+"123456789012\x00mysql_native_password\x00")
	for reply, code := range map[string]export.Code{
		"SSH-2.0-OpenSSH\r\n":                                     export.CodeUnsupported,
		buildPacket(0, "\x0a8.0.0"):                               export.CodeUnsupported,
		buildPacket(0, "\xff\x10\x04Too many connections"):        export.CodeUnavailable,
		greeting + buildPacket(2, "\xfemysql_clear_password\x00"): export.CodeAuthentication,
	} {
		url, sent := startFakeServer(t, reply)
		_, err := withURL(url, newQueryJob("SELECT 1")).Write(t.Context(), io.Discard)
		assertError(t, err, code)
		if strings.Contains(<-sent, "s3cret") {
			t.Errorf("the password was sent in reply to %q", reply)
		}
	}
}

func TestConnectionStrings(t *testing.T) {
	forEachServer(t, "", func(db database) {
		db.createAccount("")
		address := fmt.Sprintf("127.0.0.1:%d", db.server.Port)
		credentials := url.UserPassword(db.name, password)
		escapedPassword := strings.ReplaceAll(url.QueryEscape(password), "+", "%20")
		for _, input := range []string{
			fmt.Sprintf("%s:%s@tcp(%s)/%[1]s?parseTime=true&", db.name, password, address),
			fmt.Sprintf("%s:%s@unix(%s)/%[1]s?", db.name, password, db.server.Socket),
			fmt.Sprintf("mysql+pymysql://%s@%s/%s?charset=latin1&", credentials, address, db.name),
			fmt.Sprintf("jdbc:mysql://%s/%s?user=%[2]s&password=%s&useSSL=true&", address, db.name, escapedPassword),
		} {
			job := withURL(input+"time_zone=%27%2B04:00%27", newQueryJob("SELECT DATABASE() AS d, @@time_zone AS é"))
			db.assertOutput(job, "d,é\n"+db.name+",+04:00\n")
		}
	})
}
