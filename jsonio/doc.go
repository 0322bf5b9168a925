// Package jsonio encodes and decodes JSON values, JSON Lines streams, and the
// request and response bodies of net/http APIs.
//
// All encoding produces the bytes of encoding/json's Marshal, from a cached plan
// per type. [Unmarshal] and [Decode] follow encoding/json's rules. [ReadRequest]
// and [ReadLines] follow the stricter rules of encoding/json/v2.
//
// Decoding first sets the destination to its zero value, so a reused struct never
// retains fields from an earlier input. No result aliases pooled memory, and
// nothing needs to be released.
package jsonio
