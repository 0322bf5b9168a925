package flow

import (
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A controlFlow holds the block order and the liveness sets of a function.
type controlFlow struct {
	reversePostorder []*ssa.BasicBlock
	positions        []int                // by block index: the position in reversePostorder
	liveIn           []map[ssa.Value]bool // by block index: the values that are live after the φ-nodes
	instructionCount int
}

func (c *checker) getControlFlow(fn *ssa.Function) *controlFlow {
	if cfg := c.controlFlows[fn]; cfg != nil {
		return cfg
	}
	cfg := &controlFlow{positions: make([]int, len(fn.Blocks)), liveIn: make([]map[ssa.Value]bool, len(fn.Blocks))}
	c.controlFlows[fn] = cfg
	cfg.visitPostorder(fn.Blocks[0])
	slices.Reverse(cfg.reversePostorder)
	var operands []*ssa.Value
	for position, block := range cfg.reversePostorder {
		cfg.positions[block.Index] = position
		cfg.instructionCount += len(block.Instrs)
		for _, instr := range block.Instrs {
			operands = instr.Operands(operands[:0])
			for i, operand := range operands {
				useBlock := block
				if _, ok := instr.(*ssa.Phi); ok {
					useBlock = block.Preds[i]
				}
				cfg.markLive(*operand, useBlock)
			}
		}
	}
	return cfg
}

func (cfg *controlFlow) visitPostorder(block *ssa.BasicBlock) {
	cfg.liveIn[block.Index] = map[ssa.Value]bool{}
	for _, successor := range slices.Backward(block.Succs) {
		if cfg.liveIn[successor.Index] == nil {
			cfg.visitPostorder(successor)
		}
	}
	cfg.reversePostorder = append(cfg.reversePostorder, block)
}

// markLive marks v as live in block and on every path from its definition to block.
func (cfg *controlFlow) markLive(v ssa.Value, block *ssa.BasicBlock) {
	live := cfg.liveIn[block.Index]
	if v == nil || v.Parent() != block.Parent() || live == nil || live[v] {
		return
	}
	instr, ok := v.(ssa.Instruction)
	if ok && instr.Block() == block {
		if _, ok := v.(*ssa.Phi); ok {
			live[v] = true
		}
		return
	}
	live[v] = true
	for _, predecessor := range block.Preds {
		cfg.markLive(v, predecessor)
	}
}
