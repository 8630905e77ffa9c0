package uring

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// RegisterBuffers pins bufs in memory, in place of any earlier ones. A later Read
// or Write of any part of one spares the kernel looking up its pages. That counts
// towards RLIMIT_MEMLOCK; after an error, the Ring works as it does without.
// No operation may be pending. In the mode Calls there is nothing to gain or do.
func (r *Ring) RegisterBuffers(bufs ...[]byte) error {
	k, err := r.idleKernel()
	if k == nil {
		return err
	}
	if len(k.buffers) > 0 {
		if err := k.register(unregisterBuffers, nil, 0); err != nil {
			return fmt.Errorf("uring: %w", err)
		}
		k.buffers = nil
	}
	var buffers []unix.Iovec
	for _, buf := range bufs {
		if len(buf) > 0 {
			buffers = append(buffers, unix.Iovec{Base: &buf[0], Len: uint64(len(buf))})
		}
	}
	if len(buffers) == 0 {
		return nil
	}
	slices.SortFunc(buffers, func(a, b unix.Iovec) int { return cmp.Compare(address(a.Base), address(b.Base)) })
	if err := k.register(registerBuffers, unsafe.Pointer(&buffers[0]), len(buffers)); errors.Is(err, unix.ENOMEM) {
		return fmt.Errorf("uring: %w; raise the limit with ulimit -l, or grant CAP_IPC_LOCK", err)
	} else if err != nil {
		return fmt.Errorf("uring: %w", err)
	}
	k.buffers = buffers
	return nil
}

// RegisterFiles has the kernel keep hold of fds, in place of any earlier ones,
// which spares it a lookup for each read and write. Close such a descriptor with
// CloseFD, or after the next RegisterFiles: until then, the Ring takes its number
// to mean the old file. No operation may be pending.
func (r *Ring) RegisterFiles(fds ...int) error {
	k, err := r.idleKernel()
	if k == nil {
		return err
	}
	if k.files != nil {
		if err := k.register(unregisterFiles, nil, 0); err != nil {
			return fmt.Errorf("uring: %w", err)
		}
		k.files = nil
	}
	if len(fds) == 0 {
		return nil
	}
	var table []int32
	for _, fd := range fds {
		if descriptor(fd) < 0 {
			return fmt.Errorf("uring: register descriptor %d: %w", fd, unix.EBADF)
		}
		table = append(table, int32(fd))
	}
	slices.Sort(table)
	table = slices.Compact(table)
	if err := k.register(registerFiles, unsafe.Pointer(&table[0]), len(table)); err != nil {
		return fmt.Errorf("uring: %w", err)
	}
	k.files = make([]int32, table[len(table)-1]+1)
	for i, fd := range table {
		k.files[fd] = int32(i) + 1
	}
	return nil
}

// idleKernel returns nil in the mode Calls, or with an error.
func (r *Ring) idleKernel() (*kernel, error) {
	if err := r.usable(); err != nil {
		return nil, err
	}
	if r.Pending() > 0 {
		return nil, errors.New("uring: cannot register while operations are pending; collect results first")
	}
	k, _ := r.engine.(*kernel)
	return k, nil
}

func (k *kernel) register(what uintptr, arg unsafe.Pointer, n int) error {
	for {
		switch _, _, errno := unix.Syscall6(unix.SYS_IO_URING_REGISTER, uintptr(k.fd), what, uintptr(arg), uintptr(n), 0, 0); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return os.NewSyscallError("io_uring_register", errno)
		}
	}
}

// useRegistered changes the entry of a read or a write to use what is registered.
func (k *kernel) useRegistered(e *sqe) {
	if uint(e.fd) < uint(len(k.files)) && k.files[e.fd] > 0 {
		e.fd, e.flags = k.files[e.fd]-1, e.flags|sqeFixedFile
	}
	if len(k.buffers) == 0 || e.code != opRead && e.code != opWrite {
		return
	}
	i, exact := slices.BinarySearchFunc(k.buffers, e.addr, func(b unix.Iovec, at uint64) int { return cmp.Compare(address(b.Base), at) })
	if !exact {
		i--
	}
	if i < 0 || e.addr+uint64(e.length) > address(k.buffers[i].Base)+k.buffers[i].Len {
		return
	}
	if e.bufIndex = uint16(i); e.code == opRead {
		e.code = opReadFixed
	} else {
		e.code = opWriteFixed
	}
}

func (k *kernel) isRegistered(fd int32) bool { return uint(fd) < uint(len(k.files)) && k.files[fd] > 0 }

// releaseFile drops the kernel's hold on a descriptor that is about to be closed.
func (k *kernel) releaseFile(fd int32) {
	k.noFile = -1
	update := filesUpdate{index: uint32(k.files[fd] - 1), fds: address(&k.noFile)}
	k.files[fd] = 0
	_ = k.register(registerFilesUpdate, unsafe.Pointer(&update), 1) // at worst the file stays open until Close
}

// address is for memory that the Ring refers to, which is therefore on the heap, where nothing moves.
func address[T any](p *T) uint64 { return uint64(uintptr(unsafe.Pointer(p))) }
