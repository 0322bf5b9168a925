package export

import (
	"errors"
	"regexp"
	"slices"
	"sync"

	"github.com/millrace/millrace/export/internal/driver"
)

// Values of masked and excluded columns must appear in no message. A ValueError
// names its column. A server's message does not, so in a job that has such columns
// everything that it quotes is removed.

const redactedText = "(redacted)"

var getQuotedPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)["'].*["']`) })

func (j *job) hasSensitiveColumns() bool { return len(j.Masks) > 0 || len(j.ExcludeColumns) > 0 }

// notifyFromSource is the Notice of a source, whose warnings may quote values once rows are read.
func (s *session) notifyFromSource(message string) {
	if s.hasSensitiveColumns() && s.isReading.Load() {
		message = getQuotedPattern().ReplaceAllLiteralString(message, redactedText)
	}
	s.notify(message)
}

// redactError returns err without the values of masked and excluded columns.
func (s *session) redactError(err error) error {
	typed, ok := errors.AsType[*Error](err)
	if !ok || !s.hasSensitiveColumns() {
		return err
	}
	redacted := *typed
	if valueError, ok := errors.AsType[*ValueError](err); ok {
		isSensitive := func(rules tableRules) bool { return rules.getActions()[valueError.Column] != 0 }
		if !slices.ContainsFunc(s.rules, isSensitive) {
			return err
		}
		clone := *valueError
		clone.Value = redactedText
		redacted.Err = &clone
		return &redacted
	}
	if typed.Code != CodeQuery || !s.hasRead {
		return err
	}
	cause := typed
	for inner, ok := errors.AsType[*Error](cause.Err); ok; inner, ok = errors.AsType[*Error](cause.Err) {
		cause = inner
	}
	redacted.Err = errors.New(getQuotedPattern().ReplaceAllLiteralString(cause.Err.Error(), redactedText))
	return driver.Classify(ErrSource, &redacted)
}
