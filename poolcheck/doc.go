// Package poolcheck defines an analyzer that finds uses of pooled memory after
// its release.
//
// It reports:
//
//   - a pooled value, or an alias of it, that is used, returned, sent or stored
//     after its release on any path, including in deferred calls;
//   - a double release, and a Close method that releases a field but leaves it set;
//   - a request context of fasthttp, fiber or gin that outlives its handler;
//   - an error from Flush or Close that a deferred function assigns to a dead
//     variable instead of a named result.
//
// The most common case passes every sequential test:
//
//	buf := buffers.Get().(*bytes.Buffer)
//	defer buffers.Put(buf)
//	buf.WriteString(name)
//	return buf.Bytes() // the next user of buf overwrites these bytes
//
// The analyzer has models of sync.Pool, millrace's packages, bytebufferpool and
// those frameworks, and infers summaries of wrapper functions across packages.
// It prefers false negatives to false positives.
//
// A //poolcheck:ignore comment suppresses the diagnostics on its line or, if the
// line has no code, on the next line.
package poolcheck
