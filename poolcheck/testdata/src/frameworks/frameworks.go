// Package frameworks uses fasthttp, fiber and gin.
package frameworks

import (
	"bytes"
	"lib"

	"github.com/gin-gonic/gin"
	fiber2 "github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/client"
	"github.com/valyala/fasthttp"
)

func responseBody(request *fasthttp.Request) ([]byte, error) {
	response := fasthttp.AcquireResponse()
	defer fasthttp.ReleaseResponse(response)
	if err := fasthttp.Do(request, response); err != nil {
		return nil, err
	}
	return response.Body(), nil // want `returned, but the deferred fasthttp.ReleaseResponse`
}

func responseBodyOK(response *fasthttp.Response) (cloned, decompressed, swapped []byte) {
	defer fasthttp.ReleaseResponse(response)
	decompressed, _ = response.BodyGunzip()
	return bytes.Clone(response.Body()), decompressed, response.SwapBody(nil)
}

func responseHeader(response *fasthttp.Response) string {
	location := response.Header.Peek("Location")
	fasthttp.ReleaseResponse(response)
	return string(location) // want `used after fasthttp.ReleaseResponse`
}

func requestPath(request *fasthttp.Request) []byte {
	defer fasthttp.ReleaseRequest(request)
	return request.URI().Path() // want `returned`
}

func rawRequestBodyOK(body []byte, response *fasthttp.Response) ([]byte, error) {
	request := fasthttp.AcquireRequest()
	defer fasthttp.ReleaseRequest(request)
	request.SetBodyRaw(body)
	return body, fasthttp.Do(request, response)
}

func rawResponseBody(ctx *fasthttp.RequestCtx) {
	buf := lib.Get()
	defer lib.Put(buf)
	ctx.Response.SetBodyRaw(buf.Bytes()) // want `stored, but the deferred lib.Put`
}

func copiedResponseBodyOK(ctx *fasthttp.RequestCtx) {
	buf := lib.Get()
	defer lib.Put(buf)
	ctx.Response.SetBody(buf.Bytes())
}

var (
	queue    chan []byte
	lastBody []byte
)

func queuedBody(ctx *fasthttp.RequestCtx) {
	queue <- ctx.PostBody() // want `sent, but the server releases the request context when the handler returns`
	ctx.SetStatusCode(202)
}

func storedBody(ctx *fasthttp.RequestCtx) {
	lastBody = ctx.PostBody() // want `stored, but the server`
}

func storedBodyOK(ctx *fasthttp.RequestCtx) {
	lastBody = append(lastBody[:0], ctx.PostBody()...)
	queue <- bytes.Clone(ctx.PostBody())
}

func fiber2Send(c *fiber2.Ctx) error {
	buf := lib.Get()
	defer lib.Put(buf)
	return c.Send(buf.Bytes()) // want `stored`
}

func fiber2WriteOK(c *fiber2.Ctx) error {
	buf := lib.Get()
	defer lib.Put(buf)
	_, err := c.Write(buf.Bytes())
	return err
}

func fiber3Send(c fiber.Ctx) error {
	buf := lib.Get()
	defer lib.Put(buf)
	return c.Send(buf.Bytes()) // want `stored`
}

func fiber3SendOK(c fiber.Ctx) error {
	buf := lib.Get()
	defer lib.Put(buf)
	return c.Send(bytes.Clone(buf.Bytes()))
}

func fiber3Goroutine(c fiber.Ctx) error {
	go func() { println(c.OriginalURL()) }() // want `passed to a goroutine, but the server`
	return c.SendStatus(202)
}

func fiber3ClientBody(response *client.Response) []byte {
	defer response.Close()
	return response.Body() // want `returned, but the deferred response.Close`
}

func ginGoroutine(audit func(*gin.Context)) func(*gin.Context) {
	return func(c *gin.Context) {
		go audit(c) // want `passed to a goroutine, but the server`
		c.JSON(202, nil)
	}
}

func ginCopyOK(c *gin.Context) {
	copied, request, id := c.Copy(), c.Request, c.Param("id")
	go func() { println(copied.Param("id"), request.Method, id) }()
	c.JSON(202, nil)
}

func ginAwaitedOK(c *gin.Context) {
	done := make(chan bool)
	go func() {
		c.Next()
		close(done)
	}()
	<-done
}

func ginDataOK(c *gin.Context) {
	buf := lib.Get()
	defer lib.Put(buf)
	c.Data(200, "text/plain", buf.Bytes())
}

type requestScope struct{ context *gin.Context }

func (s *requestScope) bindOK(c *gin.Context) { s.context = c }
