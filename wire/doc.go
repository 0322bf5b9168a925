// Package wire encodes and decodes binary formats.
//
// A [Builder] and a [Parser] work field by field, and report one error at the
// end. A [FrameWriter] and a [FrameReader] carry length-prefixed frames over a
// stream. A length that overflows its prefix is an error, and no input can make
// the package panic or allocate out of proportion to that input's size.
//
// [Append], [Encode], [Decode], [Write], [Read] and [Size] convert whole values.
// For fixed-size types they are drop-in replacements for the functions of
// [encoding/binary], with the same bytes and errors, but reflect on each type
// only once.
//
// # Struct tags
//
// A struct with "wire" tags may also hold strings, slices and constants. A tag
// is a comma-separated list of these options, where WIDTH is 8, 16, 24, 32 or
// uvarint:
//
//	len=WIDTH    the field follows its length in bytes; valid on any type
//	inclusive    with len: the length counts its own bytes too
//	count=WIDTH  the slice follows its number of elements
//	rest         the string or slice extends to the end of the enclosing len
//	             field, or of the input
//	bits=24      the int32 or uint32 takes three bytes
//	varint       the integer is a varint, zigzag-encoded if its type is signed
//	const=VALUE  the blank (_) integer or byte array is encoded as VALUE, and
//	             decoding any other value is an error
//
// Decoding copies strings and slices out of the input. It reuses the capacity
// of a slice field only if that slice's length is zero.
package wire
