package postgres

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"regexp"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/export/internal/driver"
)

// A planNode is a node of the server's plan.
type planNode struct {
	Type          string     `json:"Node Type"`
	Schema        string     `json:"Schema"`
	Relation      string     `json:"Relation Name"`
	Filter        string     `json:"Filter"`
	OneTimeFilter string     `json:"One-Time Filter"`
	Subplan       string     `json:"Subplan Name"`
	Rows          float64    `json:"Plan Rows"`
	RowWidth      float64    `json:"Plan Width"`
	Cost          float64    `json:"Total Cost"`
	Children      []planNode `json:"Plans"`

	// text is the entire plan, in the root node.
	text string
}

func buildExplain(s statement) statement { return s.wrapSQL("EXPLAIN (FORMAT JSON, VERBOSE) ", "") }

// parsePlan parses the result of buildExplain.
func parsePlan(result *pgconn.Result) (planNode, error) {
	var plans []struct{ Plan planNode }
	text := result.Rows[0][0]
	// A SQL_ASCII database does not validate names and literals, and extensions add their own keys.
	err := json.Unmarshal(text, &plans, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil || len(plans) == 0 {
		return planNode{}, driver.NewSourceError(driver.CodeUnsupported, "cannot parse the output of EXPLAIN: %v", err)
	}
	plans[0].Plan.text = string(text)
	return plans[0].Plan, nil
}

// hasNode reports whether the plan has a node of the given type, at any depth.
func (n *planNode) hasNode(nodeType string) bool {
	hasNode := func(child planNode) bool { return child.hasNode(nodeType) }
	return n.Type == nodeType || slices.ContainsFunc(n.Children, hasNode)
}

// getUnstableFilterPattern matches a function, a subquery or a keyword such as
// CURRENT_DATE, any of which may have a different value on each connection.
var getUnstableFilterPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[\w"\x{80}-\x{10ffff}]\(|\$\d|Plan \d|CURRENT_|LOCALTIME|USER`)
})

// listScans appends the relations that the plan scans sequentially, in its order.
// If the plan does anything else, serialReason says what prevents page ranges.
func (n *planNode) listScans(names []driver.TableName) (_ []driver.TableName, serialReason string) {
	switch {
	case n.Subplan != "" || n.OneTimeFilter != "" || n.Filter != "" && getUnstableFilterPattern().MatchString(n.Filter):
		return names, "the condition or a row security policy has a function or a subquery"
	case n.Type == "Seq Scan":
		names = append(names, driver.TableName{Schema: n.Schema, Name: n.Relation})
	case n.Type != "Append" && n.Type != "Result":
		return names, "the server's plan has a node of type " + n.Type
	}
	for i := 0; i < len(n.Children) && serialReason == ""; i++ {
		names, serialReason = n.Children[i].listScans(names)
	}
	return names, serialReason
}

var getClockLiteralPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b(now|today|tomorrow|yesterday)\b`)
})

// hasClockLiteral finds literals such as 'now', which a plan shows as constants
// although each connection has its own value.
func hasClockLiteral(sql string, params []driver.Param) bool {
	return sql != "" && slices.ContainsFunc(append([]driver.Param{sql}, params...), func(param driver.Param) bool {
		text, ok := param.(string)
		return ok && getClockLiteralPattern().MatchString(text)
	})
}
