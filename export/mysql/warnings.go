package mysql

import (
	"cmp"
	"strconv"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/driver"
)

const (
	// maxListedWarnings is the largest max_error_count.
	maxListedWarnings = 65535
	// maxReportedWarnings is the number of distinct warning codes that one notice quotes.
	maxReportedWarnings = 5
)

// queueWarnings requests the warnings of the previous statement.
func (c *connection) queueWarnings() {
	c.queueQuery("SHOW WARNINGS")
	c.queueQuery("SHOW COUNT(*) WARNINGS")
}

// reportWarnings reads the replies to queueWarnings. The servers only warn when
// they truncate a value or a result, so those warnings are errors.
func (s *session) reportWarnings(c *connection, hasWarnings bool) error {
	warnings, listErr := c.readTextRows()
	counts, countErr := c.readTextRows()
	// After a statement without warnings, the list may still be an earlier statement's.
	if err := cmp.Or(listErr, countErr); err != nil || !hasWarnings {
		return err
	}
	var messages []string
	isReported := map[int]bool{}
	for _, warning := range warnings {
		level, message := warning.getValue(0), warning.getValue(2)
		number, _ := strconv.Atoi(warning.getValue(1))
		if err := c.checkWarning(number, message); err != nil {
			return err
		}
		if !isReported[number] && len(messages) < maxReportedWarnings && level != "Note" {
			isReported[number] = true
			messages = append(messages, message)
		}
	}
	summary := strings.Join(messages, "; ")
	for _, row := range counts {
		if count, err := strconv.Atoi(row.getValue(0)); err != nil || count > len(warnings) {
			return driver.NewSourceError(driver.CodeQuery, "the server raised %s warnings and lists only %d, "+
				"so a truncated value could go unnoticed; the first are: %s", row.getValue(0), len(warnings), summary).
				WithHint("change the SQL so that it raises fewer, as with NULLIF(divisor, 0)")
		}
	}
	if _, isDuplicate := s.reportedWarnings.LoadOrStore(summary, true); !isDuplicate && summary != "" {
		s.request.Notice("server warning: " + summary)
	}
	return nil
}

// checkWarning fails if a warning means that the result has lost data.
func (c *connection) checkWarning(number int, message string) error {
	newError := func(summary string) *driver.Error {
		return driver.NewSourceError(driver.CodeQuery, "the server %s: %s", summary, message)
	}
	isMariaDB := c.isMariaDB()
	switch {
	case number == proto.ER_CUT_VALUE_GROUP_CONCAT:
		return newError("truncated a value").WithHint("put SET group_concat_max_len = ...; before the query")
	case number == proto.ER_WARN_ALLOWED_PACKET_OVERFLOWED:
		return newError("omitted a value").WithHint("increase the server's max_allowed_packet")
	case number == erMariaDBIncompleteResult && isMariaDB:
		return newError("truncated the result")
	case number == erMariaDBConversion && isMariaDB, number == erMySQLConversion && !isMariaDB:
		return newError("replaced a character").WithHint("to get the bytes, select CAST(... AS BINARY)")
	}
	return nil
}
