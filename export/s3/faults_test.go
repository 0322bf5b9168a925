package s3

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/millrace/millrace/export"
	"github.com/millrace/millrace/export/internal/exporttest"
	"github.com/millrace/millrace/export/internal/objectstore/objectstoretest"
	"github.com/millrace/millrace/export/storage"
)

func writeError(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
}

func isPart(r *http.Request) bool { return r.URL.Query().Has("partNumber") }

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func isCompletion(r *http.Request) bool {
	return r.Method == http.MethodPost && r.URL.Query().Has("uploadId")
}

// withError answers the matching requests with an error, or with a status of 0 closes their connections.
func (b testBucket) withError(matches func(*http.Request) bool, status int, code, message string) testBucket {
	return b.withProxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !matches(r) {
			server.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		writeError(w, status, code, message)
	})
}

func TestObject_FailureKeepsPreviousObject(t *testing.T) {
	isSecondPart := func(r *http.Request) bool { return r.URL.Query().Get("partNumber") == "2" }
	for name, test := range map[string]struct {
		matches       func(*http.Request) bool
		status        int
		code, message string
		size          int
		expectedCode  export.Code
		expectedHint  string
	}{
		"full": {
			matches: isSecondPart, status: 507, code: "Full", size: 9 << 20, expectedCode: export.CodeNoSpace,
		},
		"closed connection": {matches: isPart, expectedCode: export.CodeConnection, expectedHint: "AWS_ENDPOINT_URL"},
		"error after status 200": {
			matches: isCompletion, status: 200, code: "InternalError", expectedCode: export.CodeUnavailable,
		},
		"permission": {
			matches: isPart, status: 403, code: "AccessDenied",
			expectedCode: export.CodePermission, expectedHint: "s3:PutObject",
		},
		"KMS permission": {
			matches: isPart, status: 403, code: "AccessDenied", message: "not authorized to perform: kms:Decrypt",
			expectedCode: export.CodePermission, expectedHint: "kms:GenerateDataKey",
		},
		"path-style addressing": {
			matches: isPart, status: 403, code: "SecondLevelDomainForbidden",
			expectedCode: export.CodeUnsupported, expectedHint: addressingStyleVariable,
		},
		"unequal parts": {
			matches: isCompletion, status: 400, code: "InvalidPart",
			expectedCode: export.CodeUnknown, expectedHint: "Job.MaxFileSize",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bucket := newBucket(t)
			requireNoError(t, bucket.exportTables("f", 1, "old"))
			failing := bucket.withError(test.matches, test.status, test.code, test.message)
			err := failing.exportTables("f", 1, strings.Repeat("x", test.size+1))
			actual := exporttest.RequireError(t, err, export.ErrDestination, test.expectedCode)
			if !strings.Contains(actual.Hint, test.expectedHint) || !strings.Contains(err.Error(), test.code) {
				t.Errorf("error is %q, expected %q and the hint %q", err, test.code, test.expectedHint)
			}
			bucket.assertObjects("f", "old")
		})
	}
}

func TestObject_ConnectionRefused(t *testing.T) {
	err := newBucket(t).withEndpoint(objectstoretest.GetClosedEndpoint()).exportTables("f", 1, "x")
	_ = exporttest.RequireError(t, err, export.ErrDestination, export.CodeConnection)
}

func TestObject_EveryRequestIsRetried(t *testing.T) {
	bucket := newBucket(t)
	requireNoError(t, bucket.exportTables("{table}", 3, "old"))
	var seen sync.Map
	isFirstAttempt := func(r *http.Request) bool {
		_, isRetry := seen.LoadOrStore(r.Header.Get("Amz-Sdk-Invocation-Id"), true)
		return !isRetry
	}
	requireNoError(t, bucket.withError(isFirstAttempt, 503, "SlowDown", "").exportTables("{table}", 2, "new"))
	bucket.assertObjects("_tables.manifest t0 t1", "new")
}

func TestObject_SingleFileNeedsNoReadPermission(t *testing.T) {
	bucket := newBucket(t)
	requireNoError(t, bucket.withError(isRead, 403, "AccessDenied", "").exportTables("f", 1, "x"))
	bucket.assertObjects("f", "x")
}

func TestObject_AbortFails(t *testing.T) {
	hasUploadID := func(r *http.Request) bool { return r.URL.Query().Has("uploadId") }
	bucket := newBucket(t).withError(hasUploadID, 403, "AccessDenied", "")
	job := objectstoretest.NewJob(t, 1, "x")
	notices := exporttest.CollectNotices(&job)
	_, err := job.Run(t.Context(), bucket.getDestination("f"))
	_ = exporttest.RequireError(t, err, export.ErrDestination, export.CodePermission)
	if !strings.Contains(notices.String(), "lifecycle rule") {
		t.Errorf("notices are %q, expected one about a lifecycle rule", notices)
	}
}

func TestObject_CompletionResponseIsLost(t *testing.T) {
	for _, canRead := range []bool{true, false} {
		bucket := newBucket(t)
		var isCompleted atomic.Bool
		lossy := bucket.withProxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			switch {
			case isRead(r) && !canRead:
				writeError(w, http.StatusForbidden, "AccessDenied", "")
			case !isCompletion(r):
				server.ServeHTTP(w, r)
			case isCompleted.Swap(true):
				writeError(w, http.StatusNotFound, "NoSuchUpload", "")
			default:
				server.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
		})
		err := lossy.exportTables("f", 1, "x")
		if canRead {
			requireNoError(t, err)
		} else if err == nil || !strings.Contains(err.Error(), "may have been published") {
			t.Errorf("without permission to read, error is %v", err)
		}
		bucket.assertObjects("f", "x")
	}
}

func TestObject_RecoverAfterFailedPublish(t *testing.T) {
	bucket := newBucket(t)
	requireNoError(t, bucket.exportTables("{table}", 3, "old"))
	isSecondCompletion := func(r *http.Request) bool { return isCompletion(r) && strings.HasSuffix(r.URL.Path, "t1") }
	err := bucket.withError(isSecondCompletion, 0, "", "").exportTables("{table}", 2, "new")
	_ = exporttest.RequireError(t, err, export.ErrDestination, export.CodeCommitPending)
	_, err = export.Recover(t.Context(), bucket.getDestination("{table}"))
	requireNoError(t, err)
	bucket.assertObjects("_tables.manifest t0 t1", "new")
}

func TestObject_StaleObjectIsArchived(t *testing.T) {
	bucket := newBucket(t)
	requireNoError(t, bucket.exportTables("{table}", 3, "old"))
	isDownload := func(r *http.Request) bool {
		return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "t2")
	}
	requireNoError(t, bucket.withError(isDownload, 403, "InvalidObjectState", "").exportTables("{table}", 2, "new"))
	bucket.assertObjects("_tables.manifest t0 t1", "new")
}

func TestObject_ServerRejectsQuotedETags(t *testing.T) {
	isQuoted := func(r *http.Request) bool { return strings.Contains(r.Header.Get("If-Match"), `"`) }
	bucket := newBucket(t).withError(isQuoted, 412, "PreconditionFailed", "")
	store := objectstoretest.OpenStore(t, bucket.getDestination(""))
	info, err := store.Put(t.Context(), "f", []byte("1"), storage.Condition{})
	requireNoError(t, err)
	info, err = store.Put(t.Context(), "f", []byte("2"), storage.Condition{IfMatch: info.ETag})
	requireNoError(t, err)
	requireNoError(t, store.Delete(t.Context(), "f", storage.Condition{IfMatch: info.ETag}))
}

func TestObject_LockConditions(t *testing.T) {
	var isConflictSent atomic.Bool
	isConditional := func(r *http.Request) bool { return r.Header.Get("If-None-Match")+r.Header.Get("If-Match") != "" }
	isFirstConditional := func(r *http.Request) bool { return isConditional(r) && !isConflictSent.Swap(true) }
	for _, bucket := range []testBucket{
		newBucket(t).withError(isConditional, 501, "NotImplemented", ""),
		newBucket(t).withError(isFirstConditional, 409, "ConditionalRequestConflict", ""),
	} {
		requireNoError(t, bucket.exportTables("{table}", 2, "x"))
		bucket.assertObjects("_tables.manifest t0 t1", "x")
	}
}

// TestObject_DirectoryBucket uses a mock, which requires CRC-32 and refuses Content-MD5.
func TestObject_DirectoryBucket(t *testing.T) {
	const content, checksum = "123456789", "y/Q5Jg==" // the standard check value, 0xCBF43926
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("ETag", `"1"`)
		switch {
		case r.Header.Get("Content-MD5") != "":
			writeError(w, http.StatusNotImplemented, "NotImplemented", "Content-MD5")
		case r.URL.Query().Has("uploads") && r.Header.Get("X-Amz-Checksum-Algorithm") == "CRC32":
			fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
		case isCompletion(r) && bytes.Contains(body, []byte(checksum)):
			fmt.Fprint(w, "<CompleteMultipartUploadResult><ETag>1</ETag></CompleteMultipartUploadResult>")
		case r.Header.Get("X-Amz-Checksum-Crc32") != checksum:
			writeError(w, http.StatusBadRequest, "InvalidRequest", "the checksum is missing")
		}
	}))
	defer mock.Close()
	bucket := testBucket{TB: t, name: "bucket--use1-az4--x-s3"}.withEndpoint(mock.URL)
	store := objectstoretest.OpenStore(t, bucket.getDestination(""))
	_, err := store.Put(t.Context(), "manifest", []byte(content), storage.Condition{})
	requireNoError(t, err)
	writer, err := store.Stage(t.Context(), "f", storage.StageOptions{})
	requireNoError(t, err)
	_, err = io.WriteString(writer, content)
	requireNoError(t, err)
	staged, err := writer.Finish()
	requireNoError(t, err)
	_, err = store.Publish(t.Context(), staged)
	requireNoError(t, err)
}
