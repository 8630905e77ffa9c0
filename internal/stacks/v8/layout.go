package v8

import (
	"encoding/binary"
	"strings"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

const (
	constantPrefix = "v8dbg_"
	versionPrefix  = "_ZN2v88internal7Version6"
	bytecodeSizes  = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"
)

// Offsets that are the same in all the known versions.
const (
	wordSize = 8

	frameCallerPC = 8 // from the frame pointer, upward
	frameCallerSP = 16
	frameContext  = 8 // downward; a frame that is no function's has its type here
	frameClosure  = 16
	frameBytecode = 32
	frameOffset   = 40 // baseline code has feedback here
	frameFeedback = 48 // from Node 22 on

	mapInstanceType = 12
	arrayLength     = 8
	arrayData       = 16

	stringLength = 12
	stringData   = 16 // the characters, or the first string that it refers to
	stringSecond = 24 // a pair's second half, a slice's offset, or external characters

	scriptSource     = 8
	scriptName       = 16
	scriptLineOffset = 24
	scriptID         = 64

	sharedData      = 8
	wrappedObject   = 8 // in all that stand for one other object
	feedbackShared  = 24
	scopeFlags      = 8
	scopeLocals     = 24
	streamCode      = 8
	codeData        = 8 // the bytecode of baseline code, and how to leave optimised code
	codePositions   = 16
	codeStream      = 32
	codeStart       = 40
	codeKindMask    = 0xf
	deoptEntryWords = 3
)

// A release holds what one version of V8 does not export.
type release struct {
	codeShift         uint64 // is added to codeData and codePositions
	codeFlags         uint64
	codeSize          uint64
	bytecodePositions uint64
	// safepointLength is where the count stands in the header of a table of safepoints.
	safepointLength int
	translations    translationFormat
}

var releases = map[[2]uint64]release{
	{11, 3}: {codeShift: 8, codeFlags: 48, codeSize: 56, bytecodePositions: 32},
	{12, 4}: {
		codeFlags: 48, codeSize: 52, bytecodePositions: 24,
		translations: translationFormat{begin: 12, operands: "5333213432103311111111111111111101111121"},
	},
	{13, 6}: {
		codeFlags: 52, codeSize: 56, bytecodePositions: 24, safepointLength: 4,
		translations: translationFormat{begin: 14, operands: "643321343331003311101111111111111111101111121"},
	},
}

// A layout says where one build of V8 keeps things.
type layout struct {
	release

	closureShared, sharedName, sharedScript, bytecodeData, scopeVariables uint64
	deoptLiterals, deoptShared, deoptInlining                             uint64 // indexes
	baselineKind, stubFrame, wasmFrame                                    uint64

	types struct {
		bytecode, bytes, trustedBytes, code, stream, interpreterData, scope, script, shared, sharedWrapper uint64
	}
	// bytecodeSizes has a row for each scale of operands. A stripped file may not tell it.
	bytecodeSizes []byte
}

// readLayout returns nil for a version or a build that is not known.
func readLayout(file managed.File) *layout {
	value := func(symbol managed.Symbol) uint64 {
		var b [4]byte
		_, _ = file.ReadAt(b[:], int64(symbol.Addr)) // a zero takes no room in the file
		return uint64(binary.LittleEndian.Uint32(b[:]))
	}
	major, _ := file.Exported(versionPrefix + "major_E")
	minor, _ := file.Exported(versionPrefix + "minor_E")
	known, ok := releases[[2]uint64{value(major), value(minor)}]
	if !ok {
		return nil
	}
	constants := map[string]uint64{}
	for symbol := range file.Symbols(constantPrefix) {
		// The last part of a field's name is its C++ type, which each version spells anew.
		parts := strings.SplitN(strings.TrimPrefix(symbol.Name, constantPrefix), "__", 3)
		if strings.HasPrefix(parts[0], "type_") {
			parts = parts[:1]
		}
		constants[strings.Join(parts[:min(len(parts), 2)], ".")] = value(symbol)
	}
	need := func(names ...string) uint64 {
		for _, name := range names {
			if v, found := constants[name]; found {
				return v
			}
		}
		ok = false
		return 0
	}
	l := &layout{
		release:        known,
		closureShared:  need("class_JSFunction.shared"),
		sharedName:     need("class_SharedFunctionInfo.name_or_scope_info"),
		sharedScript:   need("class_SharedFunctionInfo.script", "class_SharedFunctionInfo.script_or_debug_info"),
		bytecodeData:   need("class_BytecodeArray.data"),
		scopeVariables: need("scopeinfo_idx_first_vars"),
		deoptLiterals:  need("DeoptimizationDataLiteralArrayIndex"),
		deoptShared:    need("DeoptimizationDataSharedFunctionInfoIndex", "DeoptimizationDataWrappedSharedFunctionInfoIndex"),
		deoptInlining:  need("DeoptimizationDataInliningPositionsIndex"),
		baselineKind:   need("CodeKindBaseline"),
		stubFrame:      need("frametype_StubFrame"),
		wasmFrame:      need("frametype_WasmFrame"),
	}
	t := &l.types
	t.bytecode, t.bytes, t.trustedBytes = need("type_BytecodeArray"), need("type_ByteArray"), need("type_TrustedByteArray", "type_ByteArray")
	t.code, t.stream, t.interpreterData = need("type_Code"), need("type_InstructionStream"), need("type_InterpreterData")
	t.scope, t.script = need("type_ScopeInfo"), need("type_Script")
	t.shared, t.sharedWrapper = need("type_SharedFunctionInfo"), constants["type_SharedFunctionInfoWrapper"]
	if compressed := need("TaggedSize") != wordSize; compressed || !ok {
		return nil
	}
	l.bytecodeSizes = readBytecodeSizes(file)
	return l
}

func readBytecodeSizes(file managed.File) []byte {
	const mostBytecodes = 256
	for symbol := range file.Symbols(bytecodeSizes) {
		if symbol.Size <= operandScales*mostBytecodes {
			sizes := make([]byte, symbol.Size)
			if _, err := file.ReadAt(sizes, int64(symbol.Addr)); err == nil {
				return sizes
			}
		}
	}
	return nil
}
