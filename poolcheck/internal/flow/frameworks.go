package flow

import (
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// Prefixes of qualified names.
const (
	fasthttp     = "github.com/valyala/fasthttp."
	fiber2       = "github.com/gofiber/fiber/v2."
	fiber3       = "github.com/gofiber/fiber/v3."
	fiber3Client = "github.com/gofiber/fiber/v3/client."
	gin          = "github.com/gin-gonic/gin."
)

// requestContextTypes are the types that a server takes from a pool for one call of a handler.
var requestContextTypes = []string{fasthttp + "RequestCtx", fiber2 + "Ctx", fiber3 + "Ctx", gin + "Context"}

// fasthttpBufferTypes are the types whose accessors return internal buffers without copying.
var fasthttpBufferTypes = []string{
	fasthttp + "Args", fasthttp + "Cookie", fasthttp + "URI", fasthttp + "Request", fasthttp + "Response",
	fasthttp + "RequestHeader", fasthttp + "ResponseHeader", fasthttp + "header", fasthttp + "RequestCtx",
}

// findFrameworkModel returns the predefined summary of a function of fasthttp, fiber or gin, or
// nil. name is the qualified name of fn.
func findFrameworkModel(fn *types.Func, name string) *summary {
	switch name {
	case fasthttp + "ReleaseRequest", fasthttp + "ReleaseResponse", fasthttp + "ReleaseArgs",
		fasthttp + "ReleaseCookie", fasthttp + "ReleaseURI",
		fiber3Client + "ReleaseResponse", fiber3Client + "Response.Close":
		return newReleaseModel(0)
	case fasthttp + "Request.SetBodyRaw", fasthttp + "Request.SetBodyStream",
		fasthttp + "Response.SetBodyRaw", fasthttp + "Response.SetBodyStream", fasthttp + "RequestCtx.SetBodyStream",
		fiber2 + "Ctx.Send", fiber2 + "Ctx.SendStream",
		fiber3 + "Ctx.Send", fiber3 + "Ctx.SendStream", fiber3 + "Res.Send", fiber3 + "Res.SendStream":
		return newRetainModel(accessPath{}, 1, false)
	case fiber3Client + "Response.Body":
		return newInteriorAlias()
	case gin + "Context.Copy":
		return new(summary) // the copy is not pooled
	}
	if isFasthttpAccessor(fn) {
		return newInteriorAlias()
	}
	return nil
}

// isFasthttpAccessor reports whether fn returns memory that its fasthttp receiver owns. The
// methods that decompress into a new slice have a second result, and so are excluded.
func isFasthttpAccessor(fn *types.Func) bool {
	sig := fn.Signature()
	if sig.Recv() == nil || sig.Results().Len() != 1 || !fn.Exported() {
		return false
	}
	if !slices.Contains(fasthttpBufferTypes, getTypeName(sig.Recv().Type())) {
		return false
	}
	if strings.HasPrefix(fn.Name(), "Append") || fn.Name() == "SwapBody" || fn.Name() == "FormValue" {
		return false // the caller may own the result
	}
	result := sig.Results().At(0).Type()
	return isBytes(result) || slices.Contains([]string{fasthttp + "URI", fasthttp + "Args"}, getTypeName(result))
}

// isNonBlockingContextMethod reports whether fn is a request context method that only reads the
// request or sets the response, and so does not wait for a goroutine that the handler started.
func isNonBlockingContextMethod(fn *types.Func) bool {
	receiver := fn.Signature().Recv()
	if receiver == nil || !slices.Contains(requestContextTypes, getTypeName(receiver.Type())) {
		return false
	}
	return slices.Contains([]string{
		"AbortWithStatus", "AbortWithStatusJSON", "Data", "Header", "JSON", "Param", "Params", "Query",
		"SendStatus", "SendString", "SetBodyString", "SetStatusCode", "Status", "String", "WriteString",
	}, fn.Name())
}

// isHandler reports whether sig takes only a pooled request context, and returns nothing or an error.
func isHandler(sig *types.Signature) bool {
	if sig.Params().Len() != 1 || !returnsAtMostError(sig) {
		return false
	}
	return slices.Contains(requestContextTypes, getTypeName(sig.Params().At(0).Type()))
}

// checkHandlerExit releases the request context of a handler, as the server does after the exit e,
// and checks the goroutines, channels and globals that still reference it. The fields of the
// context are not released: they reference objects that are not pooled, such as the http.Request.
func (in *interpreter) checkHandlerExit(e exit, param *ssa.Parameter, requestContext *node) {
	if e.findRelease(requestContext) != nil {
		return
	}
	s := in.cloneState(e.state)
	rel := &release{site: Site{Pos: param.Pos()}, object: requestContext, isByServer: true}
	s.released[requestContext] = rel
	in.checkTransfers(s, rel)
	// A receiver or a captured variable may be as short-lived as the request, so only globals count.
	in.checkStores(s, func(address *node) bool { return address.getRoot().origin == originGlobal })
}
