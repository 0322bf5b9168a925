package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/export"
)

// The text of each error in this file follows an option's name.

const lowercaseLetters = "abcdefghijklmnopqrstuvwxyz"

func parseOptionalString(text string) (*string, error) { return &text, nil }

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "1", "yes", "on":
		return true, nil
	case "false", "f", "0", "no", "off":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

func parseCharacter(text string) (byte, error) {
	if text == `\t` || text == "tab" {
		return '\t', nil
	}
	if len(text) != 1 {
		return 0, errors.New(`must be one ASCII character, or \t for a tab`)
	}
	return text[0], nil
}

func newRangeParser(minimum, maximum int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < minimum || n > maximum {
			return 0, fmt.Errorf("must be an integer from %d to %d", minimum, maximum)
		}
		return n, nil
	}
}

func parseRowCount(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 1 {
		return 0, errors.New("must be a positive integer")
	}
	return n, nil
}

// parseSize parses a number of bytes, such as 500MB or 1.5GiB.
func parseSize(text string) (int64, error) {
	const prefixes = "kmgt"
	unit := strings.TrimLeft(text, "0123456789.")
	n, err := strconv.ParseFloat(text[:len(text)-len(unit)], 64)
	unit = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(unit)), "b")
	prefix, isBinary := strings.CutSuffix(unit, "i")
	if len(prefix) == 1 && strings.Contains(prefixes, prefix) {
		base := 1000.0
		if isBinary {
			base = 1024
		}
		n *= math.Pow(base, float64(strings.Index(prefixes, prefix)+1))
		unit = ""
	}
	if err != nil || unit != "" || n < 1 || n >= math.MaxInt64 {
		return 0, errors.New("must be a size such as 500MB or 1GiB")
	}
	return int64(n), nil
}

func parseRate(text string) (int64, error) { return parseSize(strings.TrimSuffix(text, "/s")) }

// parseDuration is time.ParseDuration for durations that are not negative, and also accepts days, as in 7d.
func parseDuration(text string) (time.Duration, error) {
	multiplier := time.Duration(1)
	if days, ok := strings.CutSuffix(text, "d"); ok && strings.Trim(days, "0123456789.") == "" {
		text, multiplier = days+"h", 24
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 || duration > math.MaxInt64/multiplier {
		return 0, errors.New("must be a duration with a unit, such as 90s, 30m, 2h or 7d")
	}
	return duration * multiplier, nil
}

func parsePositiveDuration(text string) (time.Duration, error) {
	duration, err := parseDuration(text)
	if err == nil && duration == 0 {
		err = errors.New("must be greater than 0")
	}
	return duration, err
}

// parseRetention returns a negative duration for 0, which in delta.Format is the default.
func parseRetention(text string) (time.Duration, error) {
	duration, err := parseDuration(text)
	return cmp.Or(duration, -1), err
}

// splitNames splits a list of SQL names at the commas outside quotes and parentheses.
func splitNames(list string) (names []string, err error) {
	var openQuote rune
	start, depth := 0, 0
	for i, c := range list {
		switch {
		case openQuote != 0:
			if c == openQuote {
				openQuote = 0
			}
		case c == '"' || c == '`':
			openQuote = c
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth <= 0:
			names = append(names, strings.TrimSpace(list[start:i]))
			start = i + 1
		}
	}
	names = append(names, strings.TrimSpace(list[start:]))
	if slices.Contains(names, "") {
		return nil, errors.New("has an empty name in its list")
	}
	return names, nil
}

func parseSingleName(text string) (string, error) {
	names, err := splitNames(text)
	if err != nil || len(names) != 1 {
		return "", errors.New("takes one column")
	}
	return names[0], nil
}

func quoteIdentifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// addMasks parses a list such as a=hash,b=null or a,b=hash.
func addMasks(o *options, list string) error {
	items, err := splitNames(list)
	if err != nil {
		return err
	}
	if o.job.Masks == nil {
		o.job.Masks = map[string]export.Mask{}
	}
	var mask export.Mask
	for _, column := range slices.Backward(items) {
		if index := strings.LastIndexAny(column, "=\"`"); index >= 0 && column[index] == '=' {
			mask = export.Mask(strings.ToLower(strings.TrimSpace(column[index+1:])))
			column = strings.TrimSpace(column[:index])
		}
		if column == "" || mask != export.MaskHash && mask != export.MaskNull {
			return errors.New("must be [TABLE.]COLUMN=hash or [TABLE.]COLUMN=null")
		}
		if o.job.Masks[column] != export.MaskNull { // of two masks, the stricter applies
			o.job.Masks[column] = mask
		}
	}
	return nil
}

func addNamedQuery(o *options, text string) error {
	name, sql, _ := strings.Cut(text, "=")
	name = strings.TrimSpace(name)
	if name == "" || sql == "" {
		return errors.New("must be NAME=SQL")
	}
	o.job.Queries = append(o.job.Queries, export.NamedQuery{Name: name, SQL: sql})
	return nil
}

func setShard(o *options, text string) error {
	indexText, countText, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(indexText)
	count, countErr := strconv.Atoi(countText)
	if cmp.Or(indexErr, countErr) != nil || index < 0 || index >= count {
		return errors.New("must be I/N with I from 0 to N-1: four shards are 0/4, 1/4, 2/4 and 3/4")
	}
	o.shardIndex, o.shardCount = index, count
	return nil
}

// setLookback parses a duration or a count. In export.SyncOptions, 0 is the default and a negative value is none.
func setLookback(o *options, text string) error {
	count, countErr := strconv.ParseUint(text, 10, 63)
	duration, durationErr := parseDuration(text)
	if countErr != nil && durationErr != nil {
		return errors.New("must be a duration such as 10m, or a count such as 5000 for a numeric cursor")
	}
	if countErr == nil && o.sync.LookbackCount != 0 || durationErr == nil && o.sync.Lookback != 0 {
		return errors.New("takes at most one duration and one count")
	}
	// The text "0" is both.
	if countErr == nil {
		o.sync.LookbackCount = cmp.Or(int64(count), -1)
	}
	if durationErr == nil {
		o.sync.Lookback = cmp.Or(duration, -1)
	}
	return nil
}

func setBooleanTexts(o *options, text string) error {
	texts := strings.Split(text, ",")
	if len(texts) != 2 || slices.Contains(texts, "") {
		return errors.New("must be the texts of true and false, such as Y,N")
	}
	o.format.csv.True, o.format.csv.False = texts[0], texts[1]
	return nil
}
