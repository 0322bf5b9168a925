package cli

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/delta"
	"github.com/millrace/millrace/export/parquet"
	"github.com/millrace/millrace/export/xlsx"
)

// A format is a value of --format.
type format struct {
	name string
	// extensions select the format when --format is not specified.
	extensions []string
	// options names the format-specific options that apply, separated by spaces.
	options string
	// codecs are the valid values of --compress.
	codecs []string
	// isText is set if the format is compressed as a stream, and can otherwise be written to a terminal.
	isText bool
	build  func(*formatOptions) export.Format
}

var (
	textCodecs    = []string{"gzip", "zstd", "none"}
	parquetCodecs = []string{"snappy", "zstd", "none"}
)

var formats = []format{{
	name: "csv", extensions: []string{".csv", ".txt", ""}, codecs: textCodecs, isText: true,
	options: "no-header delimiter null binary excel quote line-ending boolean decimal-separator " +
		"date-format timestamp-format bom encoding template-footer",
	build: func(o *formatOptions) export.Format {
		csv := o.csv
		csv.Null, csv.Binary = o.getNull(), o.binary
		csv.Footer = strings.TrimSuffix(o.template.Footer, "\r") // --line-ending decides
		return csv
	},
}, {
	name: "tsv", extensions: []string{".tsv", ".tab"}, codecs: textCodecs, isText: true,
	options: "no-header delimiter null binary",
	build: func(o *formatOptions) export.Format {
		return export.TSV{NoHeader: o.csv.NoHeader, Delimiter: o.csv.Delimiter, Null: o.null, Binary: o.binary}
	},
}, {
	name: "jsonl", extensions: []string{".jsonl", ".ndjson"}, codecs: textCodecs, isText: true,
	options: "binary",
	build:   func(o *formatOptions) export.Format { return export.JSONLines{Binary: o.binary} },
}, {
	name: "json", extensions: []string{".json"}, codecs: textCodecs, isText: true,
	options: "binary",
	build:   func(o *formatOptions) export.Format { return export.JSON{Binary: o.binary} },
}, {
	name: "parquet", extensions: []string{".parquet"}, codecs: parquetCodecs,
	options: "compat",
	build:   func(o *formatOptions) export.Format { return o.buildParquet() },
}, {
	name: "delta", codecs: parquetCodecs,
	options: "retain",
	build: func(o *formatOptions) export.Format {
		return delta.Format{Parquet: o.buildParquet(), Retain: o.retention}
	},
}, {
	name: "xlsx", extensions: []string{".xlsx"},
	options: "no-header binary",
	build: func(o *formatOptions) export.Format {
		return xlsx.Format{NoHeader: o.csv.NoHeader, Binary: o.binary}
	},
}, {
	name: "template", codecs: textCodecs, isText: true,
	options: "template template-header template-footer null binary",
	build: func(o *formatOptions) export.Format {
		template := o.template
		template.Null, template.Binary = o.getNull(), o.binary
		return template
	},
}}

// formatOptions are the values of the options that choose and configure the format.
type formatOptions struct {
	name, codec string
	level       compress.Level
	binary      export.Binary
	null        *string
	compat      parquet.Compat
	retention   time.Duration
	csv         export.CSV // other formats use its NoHeader and Delimiter
	template    export.Template
}

func (o *formatOptions) getNull() string { return *cmp.Or(o.null, new("")) }

func (o *formatOptions) buildParquet() parquet.Format {
	codecs := map[string]parquet.Compression{"zstd": parquet.Zstd, "none": parquet.Uncompressed}
	return parquet.Format{Compression: codecs[o.codec], Level: o.level, Compat: o.compat}
}

func listFormatNames() (names []string) {
	for _, f := range formats {
		names = append(names, f.name)
	}
	return names
}

func (f format) hasOption(name string) bool {
	if name == "compress" || name == "compress-level" {
		return f.codecs != nil
	}
	return slices.Contains(strings.Fields(f.options), name)
}

// resolve returns the format, and fills in its name and codec from fileName's extensions.
func (o *formatOptions) resolve(fileName string) (format, error) {
	fileName = strings.ToLower(fileName)
	lastExtension := filepath.Ext(fileName)
	extension := lastExtension
	impliedCodec := map[string]string{".gz": "gzip", ".zst": "zstd"}[lastExtension]
	if impliedCodec != "" {
		o.codec = cmp.Or(o.codec, impliedCodec)
		extension = filepath.Ext(strings.TrimSuffix(fileName, lastExtension))
	}
	if o.template.Row != "" {
		o.name = cmp.Or(o.name, "template")
	}
	index := slices.IndexFunc(formats, func(f format) bool {
		return f.name == o.name || o.name == "" && slices.Contains(f.extensions, extension)
	})
	if index < 0 {
		return format{}, newExtensionError(extension)
	}
	f := formats[index]
	o.name = f.name
	switch {
	case impliedCodec == "":
	case !f.isText:
		return f, newUsageError("%s is compressed internally; remove %s from the output's name", f.name, lastExtension)
	case o.codec != impliedCodec && o.codec != "none":
		return f, newUsageError("the output's name ends in %s, but --compress is %s", lastExtension, o.codec)
	}
	return f, nil
}

func newExtensionError(extension string) error {
	var extensions []string
	for _, f := range formats {
		extensions = append(extensions, f.extensions[:min(1, len(f.extensions))]...)
	}
	return newUsageError("no format has the extension %s; specify --format, or use %s, "+
		"with .gz or .zst to compress a text format", extension, joinWords(extensions, "or"))
}

// checkSettings rejects the settings that f would ignore.
func (f format) checkSettings(settings []setting) error {
	for _, s := range settings {
		name := s.option.getBaseName()
		var formatNames []string
		for _, other := range formats {
			if other.hasOption(name) {
				formatNames = append(formatNames, other.name)
			}
		}
		if formatNames != nil && !f.hasOption(name) {
			return newUsageError("%s does not apply to the format %s, only to %s",
				s.getLabel(), f.name, strings.Join(formatNames, ", "))
		}
	}
	return nil
}

// buildFormat sets the job's format, by default from the extensions of fileName.
func (o *options) buildFormat(fileName string) error {
	f, err := o.format.resolve(fileName)
	if err != nil {
		return err
	}
	if err := f.checkSettings(o.settings); err != nil {
		return err
	}
	codec, level := o.format.codec, o.format.level
	if codec != "" && !slices.Contains(f.codecs, codec) {
		return newUsageError("the format %s takes --compress %s", f.name, joinWords(f.codecs, "or"))
	}
	isCompressed := codec != "none" && (codec != "" || !f.isText)
	if level != compress.Default && !isCompressed {
		return newUsageError("--compress-level needs --compress, or an output that ends in .gz or .zst")
	}
	o.job.Format, o.isBinary = f.build(&o.format), isCompressed || !f.isText
	if f.isText && isCompressed {
		streamCodec := map[string]compress.Format{"gzip": compress.Gzip, "zstd": compress.Zstd}[codec]
		o.job.Format = export.Compressed{Format: o.job.Format, Codec: streamCodec, Level: level}
	}
	return nil
}
