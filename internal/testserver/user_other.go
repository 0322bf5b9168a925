//go:build !linux

package testserver

import "syscall"

func chownToServerUser(string) error { return nil }

func newSysProcAttr() *syscall.SysProcAttr { return nil }
