package jsonio_test

import (
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/millrace/millrace/jsonio"
)

func ExampleAppend() {
	line, err := jsonio.Append([]byte("data: "), map[string]int{"rows": 42})
	fmt.Println(string(line), err)
	// Output: data: {"rows":42} <nil>
}

func ExampleDecode() {
	var user struct {
		Name  string
		Admin bool
	}
	for _, input := range []string{`{"name":"root","admin":true}`, `{"name":"guest"}`} {
		if err := jsonio.Decode(strings.NewReader(input), &user, jsonio.Limit(1<<10)); err != nil {
			log.Fatal(err)
		}
		fmt.Println(user)
	}
	// Output:
	// {root true}
	// {guest false}
}

func ExampleUnmarshal() {
	var sizes []int
	err := jsonio.Unmarshal([]byte("[1, 2, 3]"), &sizes)
	fmt.Println(sizes, err)
	// Output: [1 2 3] <nil>
}

func ExampleReadLines() {
	type event struct {
		ID int `json:"id"`
	}
	input := strings.NewReader("{\"id\":1}\n{\"id\":\n{\"id\":3}\n")
	for value, err := range jsonio.ReadLines[event](input) {
		if lineError, ok := errors.AsType[*jsonio.LineError](err); ok {
			fmt.Println("error at line", lineError.Line)
			continue
		}
		fmt.Println(value.ID)
	}
	// Output:
	// 1
	// error at line 2
	// 3
}

func ExampleLineWriter() {
	writer := jsonio.NewLineWriter[[]int](os.Stdout)
	_ = writer.Write([]int{1}) // Flush returns the first error again
	_ = writer.WriteAll([][]int{{2, 3}, {4}})
	if err := writer.Flush(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// [1]
	// [2,3]
	// [4]
}

func ExampleReadRequest() {
	search := func(w http.ResponseWriter, r *http.Request) {
		query := struct {
			Text     string `json:"text"`
			PageSize uint8  `json:"page_size"`
		}{PageSize: 20}
		rejectUnknown := jsonio.WithOptions(jsonv2.RejectUnknownMembers(true))
		if err := jsonio.ReadRequest(r, &query, jsonio.KeepDefaults(), rejectUnknown); err != nil {
			_ = jsonio.WriteProblem(w, r, err)
			return
		}
		if err := jsonio.WriteResponse(w, r, http.StatusOK, &query); err != nil {
			log.Print(err)
		}
	}

	for _, body := range []string{`{"text":"mill"}`, `{"size":5}`} {
		w := httptest.NewRecorder()
		search(w, newJSONRequest(body))
		fmt.Println(w.Code, w.Body)
	}
	// Output:
	// 200 {"text":"mill","page_size":20}
	// 400 {"title":"Bad Request","status":400,"detail":"request body: unknown member","pointer":"/size"}
}

func ExampleNewHandler() {
	handler := jsonio.NewHandler(http.StatusOK, func(_ *http.Request, words []string) (int, error) {
		if len(words) == 0 {
			return 0, &jsonio.Problem{Status: http.StatusUnprocessableEntity, Detail: "the list is empty"}
		}
		return len(words), nil
	})

	for _, body := range []string{`["mill", "race"]`, `[]`} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, newJSONRequest(body))
		fmt.Println(w.Code, w.Body)
	}
	// Output:
	// 200 2
	// 422 {"title":"Unprocessable Entity","status":422,"detail":"the list is empty"}
}
