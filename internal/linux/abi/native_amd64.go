package abi

// Native is the convention of this program.
const Native = X86_64
