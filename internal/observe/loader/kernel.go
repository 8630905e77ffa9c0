package loader

import (
	"sync/atomic"

	"github.com/cilium/ebpf/btf"
)

// The kernel's types take a while to index and megabytes to keep, so they last for one load.
var indexed atomic.Pointer[btf.Cache]

func kernelTypes() *btf.Cache {
	for {
		if cache := indexed.Load(); cache != nil {
			return cache
		}
		indexed.CompareAndSwap(nil, btf.NewCache())
	}
}

// KernelHas reports whether the kernel has a function or a type. It is cheap just before a Load.
func KernelHas(name string) bool {
	if !hasCapabilities() {
		return false
	}
	kernel, err := kernelTypes().Kernel()
	if err == nil {
		_, err = kernel.AnyTypesByName(name)
	}
	return err == nil
}
