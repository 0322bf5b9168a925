package s3

import (
	"errors"
	"net/http"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/objectstore"
)

const (
	permissionHint = "one object needs s3:PutObject and s3:AbortMultipartUpload; " +
		"a set, a sync or a manifest also needs s3:GetObject, s3:DeleteObject and s3:ListBucket"
	kmsHint = "a bucket with SSE-KMS needs an enabled key, and kms:GenerateDataKey and kms:Decrypt on it"
)

// getStatus returns the HTTP status of a failed request, or 0.
func getStatus(err error) int {
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && hasResponse(response) {
		return response.HTTPStatusCode()
	}
	return 0
}

func hasResponse(err *smithyhttp.ResponseError) bool {
	return err.Response != nil && err.Response.Response != nil
}

func (b *backend) DescribeError(err error) objectstore.Failure {
	// The SDK has no type for a failure to get credentials, which can wrap another service's response.
	if strings.Contains(err.Error(), "get identity: ") {
		return objectstore.Failure{Code: driver.CodeAuthentication}
	}
	failure := objectstore.Failure{Status: getStatus(err)}
	apiError, ok := errors.AsType[smithy.APIError](err)
	if !ok || failure.Status == 0 {
		if failure.Status == http.StatusOK {
			failure.Status = 0 // the connection failed in the body
		}
		return failure
	}
	code, message := apiError.ErrorCode(), apiError.ErrorMessage()
	failure.Message = strings.TrimSuffix(code+": "+message, ": ")
	failure.IsMissing = failure.Status == http.StatusNotFound && code != "NoSuchBucket"
	switch code {
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken":
		failure.Code = driver.CodeAuthentication
	case "AccessDenied", "Forbidden":
		failure.Hint = permissionHint
	case "InternalError", "SlowDown", "RequestTimeout": // also with the statuses 200 and 400
		failure.Code = driver.CodeUnavailable
	case "InvalidObjectState":
		failure.Hint = "the object is in an archive storage class; restore it first"
	case "InvalidPart":
		failure.Hint = "if the server requires parts of equal size, keep files under 10 GiB with Job.MaxFileSize"
	case "SecondLevelDomainForbidden", "PathStyleDomainForbidden", "PathStyleRequestNotAllowed",
		"VirtualHostDomainRequired":
		failure.Code = driver.CodeUnsupported
		failure.Hint = "the server requires virtual-hosted addressing; set " + addressingStyleVariable + "=virtual"
	}
	if strings.HasPrefix(code, "KMS.") || strings.Contains(message, "kms:") {
		failure.Code, failure.Hint = driver.CodePermission, kmsHint
	}
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		region := response.Response.Header.Get("X-Amz-Bucket-Region")
		if region != "" && region != b.client.Options().Region {
			failure.Hint = "set AWS_REGION=" + region
		}
	}
	return failure
}
