package export

import "github.com/millrace/millrace/export/internal/driver"

// An Error is the failure of a job, unless the job's context ended; the error is
// then the context's cause. Its fields are:
//
//	Class     error     // one of the classes below, which errors.Is matches too
//	Code      Code      // the cause within the class
//	Option    string    // the field at fault, such as "Job.MaxRows", or ""
//	Table     TableName // the table at fault, if the job has several
//	Hint      string    // what the user can do, or ""
//	Retryable bool      // whether the same job may succeed later
//	Err       error     // the cause, with any driver's error in its chain
type Error = driver.Error

// A ValueError is in the chain of an error of the class [ErrValue]. Its fields
// are Column, Row (counted from 1), Value, Reason and Hint.
type ValueError = driver.ValueError

// The classes of an [Error].
var (
	// ErrUsage is a job that is invalid whatever the data.
	ErrUsage = driver.ErrUsage
	// ErrSource is a failure to open or read the database.
	ErrSource = driver.ErrSource
	// ErrDestination is a failure to write.
	ErrDestination = driver.ErrDestination
	// ErrValue is a value that the format cannot represent exactly.
	ErrValue = driver.ErrValue
	// ErrEmpty is a job with FailOnEmpty that found no rows.
	ErrEmpty = driver.ErrEmpty
	// ErrSchema is a change of columns that Job.OnSchemaChange forbids.
	ErrSchema = driver.ErrSchema
)

// A Code is a stable identifier of an [Error]'s cause.
type Code = driver.Code

// The codes.
const (
	CodeUnknown          = driver.CodeUnknown          // none of the others
	CodeInvalidOption    = driver.CodeInvalidOption    // an option is invalid, or conflicts with another
	CodeConnection       = driver.CodeConnection       // a connection was refused, lost or stalled
	CodeTLS              = driver.CodeTLS              // the TLS handshake failed, or TLS is unavailable
	CodeAuthentication   = driver.CodeAuthentication   // the credentials were rejected or are missing
	CodePermission       = driver.CodePermission       // a privilege is missing
	CodeNotFound         = driver.CodeNotFound         // a database, table, column, bucket or directory does not exist
	CodeQuery            = driver.CodeQuery            // the server rejected or failed a statement
	CodeServerTimeout    = driver.CodeServerTimeout    // a timeout that is configured on the server expired
	CodeUnavailable      = driver.CodeUnavailable      // the server is starting, stopping or overloaded
	CodeLocked           = driver.CodeLocked           // a lock could not be acquired or was lost
	CodeConcurrentChange = driver.CodeConcurrentChange // DDL or a standby conflict invalidated the snapshot
	CodeRowSecurity      = driver.CodeRowSecurity      // row security would hide rows
	CodeUnsupported      = driver.CodeUnsupported      // the server, store or format lacks a needed feature
	CodeCorrupt          = driver.CodeCorrupt          // received or stored data is malformed
	CodeLimit            = driver.CodeLimit            // a documented limit was exceeded
	CodeNoSpace          = driver.CodeNoSpace          // a disk or quota is full
	CodeCommitPending    = driver.CodeCommitPending    // a commit was interrupted; see Recover
	CodeValue            = driver.CodeValue            // see ErrValue
	CodeEmpty            = driver.CodeEmpty            // see ErrEmpty
	CodeSchemaChange     = driver.CodeSchemaChange     // see ErrSchema
)

// IsRetryable reports whether the job that returned err may succeed later without any change.
func IsRetryable(err error) bool { return driver.IsRetryable(err) }
