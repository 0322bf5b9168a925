package sizelimit_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/jsonio"
	"github.com/millrace/millrace/readall"
	"github.com/millrace/millrace/wire"
)

func TestErrTooLarge_MatchesAcrossPackages(t *testing.T) {
	input := `"` + strings.Repeat("x", 300) + `"`
	errs := map[string]error{"jsonio": jsonio.Decode(strings.NewReader(input), new(string), jsonio.Limit(10))}
	compressed := compress.Append(nil, []byte(input), compress.Gzip)
	_, errs["compress"] = compress.Decompress(nil, compressed, compress.Gzip, compress.Limit(10))
	_, errs["readall"] = readall.Reader(strings.NewReader(input), readall.Limit(10))
	_, errs["wire"] = wire.NewBuilder(nil, wire.BigEndian).String8(input).Finish()
	sentinels := []error{compress.ErrTooLarge, jsonio.ErrTooLarge, readall.ErrTooLarge, wire.ErrTooLarge}
	for name, err := range errs {
		for i, sentinel := range sentinels {
			if !errors.Is(err, sentinel) {
				t.Errorf("%s: error %v does not match sentinel %d", name, err, i)
			}
		}
	}
}
