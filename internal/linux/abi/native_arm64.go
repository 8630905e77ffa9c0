package abi

// Native is the convention of this program.
const Native = ARM64
