//go:build unix

package cluster

import (
	"os"
	"syscall"
)

// inGroup puts a process into a process group. With 0, it leads a new one.
func inGroup(id int) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true, Pgid: id} }

// scratchRoot prefers memory to disk, where there is room for etcd.
func scratchRoot() string {
	const shm, room = "/dev/shm", 2 << 30
	var fs syscall.Statfs_t
	if syscall.Statfs(shm, &fs) == nil && fs.Bavail*uint64(fs.Bsize) >= room {
		return shm
	}
	return os.TempDir()
}
