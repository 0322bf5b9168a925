// Package compress writes and reads gzip, zstd and raw deflate with pooled state, on
// top of github.com/klauspost/compress.
//
// [Append] and [Decompress] work on slices, [NewWriter] and [NewReader] on streams.
// Large inputs are compressed on all cores into one standard gzip member or zstd
// frame, whose bytes do not depend on the number of cores. By default, decompression
// stops at [DefaultLimit].
package compress
