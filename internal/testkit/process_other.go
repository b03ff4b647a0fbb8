//go:build !linux

package testkit

import "os/exec"

// dieWithParent does nothing, as only Linux can tie a child's life to its parent's.
func dieWithParent(*exec.Cmd) {}
