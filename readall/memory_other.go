//go:build !linux

package readall

func adviseHugePages([]byte) {}
