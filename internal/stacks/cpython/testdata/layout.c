// Prints the entry of layouts.go for the version whose headers it is built with.
#define Py_BUILD_CORE
#include <Python.h>
#include <stddef.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define FIELD(name, type, member) printf("%s: %zu, ", #name, offsetof(type, member))

int main(void)
{
	printf("%d: {\nOffsets: Offsets{\n", PY_MINOR_VERSION);
	FIELD(Interpreters, _PyRuntimeState, interpreters.head);
	FIELD(NextInterpreter, PyInterpreterState, next);
	FIELD(NextThread, PyThreadState, next);
	FIELD(ThreadID, PyThreadState, thread_id);
#if PY_MINOR_VERSION == 10
	FIELD(Threads, PyInterpreterState, tstate_head);
	FIELD(Frame, PyThreadState, frame);
	puts("");
	FIELD(Code, PyFrameObject, f_code);
	FIELD(Previous, PyFrameObject, f_back);
	FIELD(Instruction, PyFrameObject, f_lasti);
	puts("");
	FIELD(Name, PyCodeObject, co_name);
#else
	FIELD(Threads, PyInterpreterState, threads.head);
#if PY_MINOR_VERSION <= 12
	FIELD(Frame, PyThreadState, cframe);
	FIELD(FrameInCFrame, _PyCFrame, current_frame);
	puts("");
	FIELD(Code, _PyInterpreterFrame, f_code);
	FIELD(Instruction, _PyInterpreterFrame, prev_instr);
#else
	FIELD(Frame, PyThreadState, current_frame);
	puts("");
	FIELD(Code, _PyInterpreterFrame, f_executable);
	FIELD(Instruction, _PyInterpreterFrame, instr_ptr);
#endif
	FIELD(Previous, _PyInterpreterFrame, previous);
#if PY_MINOR_VERSION == 11
	FIELD(Entry, _PyInterpreterFrame, is_entry);
#else
	FIELD(Entry, _PyInterpreterFrame, owner);
#endif
	puts("");
	FIELD(Name, PyCodeObject, co_qualname);
	FIELD(Bytecode, PyCodeObject, co_code_adaptive);
#endif
	FIELD(File, PyCodeObject, co_filename);
	FIELD(Lines, PyCodeObject, co_linetable);
	FIELD(FirstLine, PyCodeObject, co_firstlineno);
	printf("\nASCIIText: %zu, OtherText: %zu,\n},\n", sizeof(PyASCIIObject), sizeof(PyCompactUnicodeObject));
#if PY_MINOR_VERSION <= 12
	FIELD(cFrame, PyThreadState, cframe);
#else
	printf("published: &Offsets{\n");
	FIELD(Interpreters, _Py_DebugOffsets, runtime_state.interpreters_head);
	FIELD(NextInterpreter, _Py_DebugOffsets, interpreter_state.next);
	FIELD(Threads, _Py_DebugOffsets, interpreter_state.threads_head);
	FIELD(NextThread, _Py_DebugOffsets, thread_state.next);
	FIELD(ThreadID, _Py_DebugOffsets, thread_state.thread_id);
	FIELD(Frame, _Py_DebugOffsets, thread_state.current_frame);
	printf("\n},");
#endif
	puts("\n},");
}
