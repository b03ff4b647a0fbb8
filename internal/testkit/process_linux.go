package testkit

import (
	"os/exec"
	"syscall"
)

// dieWithParent ends cmd even when the tests time out or are killed, which skips their cleanups.
func dieWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
