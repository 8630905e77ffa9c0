package hotspot

// The versions that are read. What the tables leave out, such as the encodings and the
// interpreter's frame, has been checked against each.
const (
	java17 = 17
	java21 = 21
	java25 = 25
)

// A layout holds the offsets of fields, the sizes of types and the addresses of static variables.
type layout struct {
	version uint64

	static struct {
		codeHeaps, codeLow, codeHigh, interpreter, callStubReturn uint64
		sharedLow, sharedHigh, vmSymbols, command                 uint64
		heap, oopBase, oopShift, klassBase, klassShift            uint64
		flags, flagCount, threads, classLoaderKlass               uint64
	}

	growable    struct{ length, data uint64 }
	codeHeap    struct{ low, segmentMap, segmentShift, reservedEnd uint64 }
	heapBlock   struct{ size, used uint64 }
	codeBlob    struct{ name, size, frameSize, frameComplete, code, relocationSize, mutableData uint64 }
	stubQueue   struct{ buffer, end uint64 }
	codelet     struct{ size, description uint64 }
	pcDesc      struct{ size, pc, scope uint64 }
	method      struct{ size, constMethod, access uint64 }
	constMethod struct{ size, pool, words, flags, codeSize, name uint64 }
	pool        struct{ size, holder, length, sourceFile uint64 }
	symbol      struct{ length, body uint64 }
	klass       struct{ size, name, super, mirror, loaderData, layoutHelper, pool, methods, fields uint64 }
	loaderData  struct{ loader, hidden uint64 }
	flag        struct{ size, name, addr uint64 }
	threadList  struct{ length, threads uint64 }
	anchor      struct{ sp, pc, fp uint64 }
	monitor     struct{ object, owner, stackLocker uint64 }
	lockStack   struct{ top, base uint64 }
	nmethod     struct {
		size, method, compileID, verifiedEntry, stubs, deopt, deoptMethodHandle, originalPC uint64
		immutableData, metadata, scopes, pcs, pcsEnd                                        uint64
	}
	thread struct {
		size, object, osThread, tid, anchor, stackBase, stackSize uint64
		pendingMonitor, waitingMonitor, lockStack, ownerID        uint64
	}
	collections, oopKlass uint64
}

// newLayout returns nil for a version that is not known, or lacks a field.
func newLayout(t *tables) *layout {
	if t.version != java17 && t.version != java21 && t.version != java25 {
		return nil
	}
	l, find := &layout{version: t.version}, &lookup{tables: t}
	l.findCode(find)
	l.findClasses(find)
	l.findHeap(find)
	l.findThreads(find)
	if find.missing {
		return nil
	}
	return l
}

func (l *layout) findCode(find *lookup) {
	l.static.codeHeaps = find.of("CodeCache::_heaps")
	l.static.codeLow, l.static.codeHigh = find.of("CodeCache::_low_bound"), find.of("CodeCache::_high_bound")
	l.static.interpreter = find.of("AbstractInterpreter::_code")
	l.static.callStubReturn = find.of("StubRoutines::_call_stub_return_address")
	l.growable.length, l.growable.data = find.of("GrowableArrayBase::_len"), find.of("GrowableArray<int>::_data")
	l.codeHeap.low = find.of("CodeHeap::_memory") + find.of("VirtualSpace::_low")
	l.codeHeap.reservedEnd = find.of("CodeHeap::_memory") + find.of("VirtualSpace::_high_boundary")
	l.codeHeap.segmentMap = find.of("CodeHeap::_segmap") + find.of("VirtualSpace::_low")
	l.codeHeap.segmentShift = find.of("CodeHeap::_log2_segment_size")
	l.heapBlock.size, l.heapBlock.used = find.of("HeapBlock"), find.of("HeapBlock::Header::_used")
	l.stubQueue.buffer, l.stubQueue.end = find.of("StubQueue::_stub_buffer"), find.of("StubQueue::_queue_end")
	l.codelet.size, l.codelet.description = find.of("InterpreterCodelet::_size"), find.of("InterpreterCodelet::_description")
	l.pcDesc.size, l.pcDesc.pc, l.pcDesc.scope = find.of("PcDesc"), find.of("PcDesc::_pc_offset"), find.of("PcDesc::_scope_decode_offset")

	b, n := &l.codeBlob, &l.nmethod
	b.name, b.size = find.of("CodeBlob::_name"), find.of("CodeBlob::_size")
	b.frameSize, b.frameComplete = find.of("CodeBlob::_frame_size"), find.of("CodeBlob::_frame_complete_offset")
	n.size, n.method = find.of("nmethod"), find.of("nmethod::_method", "CompiledMethod::_method")
	n.compileID, n.stubs = find.of("nmethod::_compile_id"), find.of("nmethod::_stub_offset")
	n.originalPC, n.pcs = find.of("nmethod::_orig_pc_offset"), find.of("nmethod::_scopes_pcs_offset")
	if l.version < java25 {
		b.code, n.verifiedEntry = find.of("CodeBlob::_code_begin"), find.of("nmethod::_verified_entry_point")
		n.deopt, n.deoptMethodHandle = find.of("CompiledMethod::_deopt_handler_begin"), find.of("CompiledMethod::_deopt_mh_handler_begin")
		n.metadata, n.scopes = find.of("nmethod::_metadata_offset"), find.of("CompiledMethod::_scopes_data_begin")
		n.pcsEnd = find.of("nmethod::_dependencies_offset")
		return
	}
	b.code, n.verifiedEntry = find.of("CodeBlob::_code_offset"), find.of("nmethod::_verified_entry_offset")
	n.deopt, n.deoptMethodHandle = find.of("nmethod::_deopt_handler_offset"), find.of("nmethod::_deopt_mh_handler_offset")
	b.mutableData, b.relocationSize = find.of("CodeBlob::_mutable_data"), find.of("CodeBlob::_relocation_size")
	n.immutableData, n.scopes = find.of("nmethod::_immutable_data"), find.of("nmethod::_scopes_data_offset")
}

func (l *layout) findClasses(find *lookup) {
	l.static.sharedLow, l.static.sharedHigh = find.of("MetaspaceObj::_shared_metaspace_base"), find.of("MetaspaceObj::_shared_metaspace_top")
	l.static.vmSymbols, l.static.command = find.of("Symbol::_vm_symbols[0]"), find.of("Arguments::_java_command")
	l.static.classLoaderKlass = find.of("vmClasses::_klasses[static_cast<int>(vmClassID::ClassLoader_klass_knum)]")
	l.method.size, l.method.constMethod, l.method.access = find.of("Method"), find.of("Method::_constMethod"), find.of("Method::_access_flags")
	c := &l.constMethod
	c.size, c.pool, c.words = find.of("ConstMethod"), find.of("ConstMethod::_constants"), find.of("ConstMethod::_constMethod_size")
	c.flags = find.of("ConstMethod::_flags._flags", "ConstMethod::_flags")
	c.codeSize, c.name = find.of("ConstMethod::_code_size"), find.of("ConstMethod::_name_index")
	l.pool.size, l.pool.holder = find.of("ConstantPool"), find.of("ConstantPool::_pool_holder")
	l.pool.length, l.pool.sourceFile = find.of("ConstantPool::_length"), find.of("ConstantPool::_source_file_name_index")
	l.symbol.length, l.symbol.body = find.of("Symbol::_length"), find.of("Symbol::_body")
	k := &l.klass
	k.size, k.name, k.super = find.of("InstanceKlass"), find.of("Klass::_name"), find.of("Klass::_super")
	k.mirror, k.loaderData, k.layoutHelper = find.of("Klass::_java_mirror"), find.of("Klass::_class_loader_data"), find.of("Klass::_layout_helper")
	k.pool, k.methods = find.of("InstanceKlass::_constants"), find.of("InstanceKlass::_methods")
	k.fields = find.of("InstanceKlass::_fieldinfo_stream", "InstanceKlass::_fields")
	l.loaderData.loader, l.loaderData.hidden = find.of("ClassLoaderData::_class_loader"), find.of("ClassLoaderData::_has_class_mirror_holder")
}

func (l *layout) findHeap(find *lookup) {
	s := &l.static
	s.heap, l.collections = find.of("Universe::_collectedHeap"), find.of("CollectedHeap::_total_collections")
	s.oopBase = find.of("CompressedOops::_base", "CompressedOops::_narrow_oop._base")
	s.oopShift = find.of("CompressedOops::_shift", "CompressedOops::_narrow_oop._shift")
	s.klassBase = find.of("CompressedKlassPointers::_base", "CompressedKlassPointers::_narrow_klass._base")
	s.klassShift = find.of("CompressedKlassPointers::_shift", "CompressedKlassPointers::_narrow_klass._shift")
	l.oopKlass = find.of("oopDesc::_metadata._klass")
	s.flags, s.flagCount = find.of("JVMFlag::flags"), find.of("JVMFlag::numFlags")
	l.flag.size, l.flag.name, l.flag.addr = find.of("JVMFlag"), find.of("JVMFlag::_name"), find.of("JVMFlag::_addr")
}

func (l *layout) findThreads(find *lookup) {
	l.static.threads = find.of("ThreadsSMRSupport::_java_thread_list")
	l.threadList.length, l.threadList.threads = find.of("ThreadsList::_length"), find.of("ThreadsList::_threads")
	t := &l.thread
	t.size, t.object, t.anchor = find.of("JavaThread"), find.of("JavaThread::_threadObj"), find.of("JavaThread::_anchor")
	t.osThread, t.tid = find.of("Thread::_osthread", "JavaThread::_osthread"), find.of("OSThread::_thread_id")
	t.stackBase, t.stackSize = find.of("JavaThread::_stack_base"), find.of("JavaThread::_stack_size")
	t.pendingMonitor, t.waitingMonitor = find.of("JavaThread::_current_pending_monitor"), find.of("JavaThread::_current_waiting_monitor")
	l.anchor.sp, l.anchor.pc = find.of("JavaFrameAnchor::_last_Java_sp"), find.of("JavaFrameAnchor::_last_Java_pc")
	l.anchor.fp = find.of("JavaFrameAnchor::_last_Java_fp")
	l.monitor.object, l.monitor.owner = find.of("ObjectMonitor::_object"), find.of("ObjectMonitor::_owner")
	if l.version >= java21 {
		t.lockStack, l.lockStack.top, l.lockStack.base = find.of("JavaThread::_lock_stack"), find.of("LockStack::_top"), find.of("LockStack::_base[0]")
	}
	if l.version >= java25 {
		t.ownerID, l.monitor.stackLocker = find.of("JavaThread::_monitor_owner_id"), find.of("ObjectMonitor::_stack_locker")
	}
}
