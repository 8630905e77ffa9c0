package hot

import (
	"math"
	"math/bits"
	"strconv"
)

// maxDecimals is the most digits after the point: 10^19 is the last power of ten in a uint64.
const maxDecimals = 19

// AppendUint appends n in decimal, as strconv.AppendUint does. Like the other
// Append functions it never enters the kernel, as long as dst has the capacity.
//
//go:nosplit
func AppendUint(dst []byte, n uint64) []byte { return appendDigits(dst, n, 1) }

// AppendInt appends n in decimal, as strconv.AppendInt does.
//
//go:nosplit
func AppendInt(dst []byte, n int64) []byte { return AppendFixed(dst, n, 0) }

// AppendFixed appends a whole number of small units with a point before its last
// digits: 12345 with 2 decimals is 123.45. decimals is kept between 0 and 19.
//
//go:nosplit
func AppendFixed(dst []byte, n int64, decimals int) []byte {
	size := uint64(n)
	if n < 0 {
		dst, size = append(dst, '-'), -size
	}
	if decimals <= 0 {
		return appendDigits(dst, size, 1)
	}
	decimals = min(decimals, maxDecimals)
	unit := powerOfTen(decimals)
	return appendDigits(append(appendDigits(dst, size/unit, 1), '.'), size%unit, decimals)
}

// AppendFloat appends what strconv.AppendFloat(dst, f, 'f', decimals, 64) does. It
// calls that, and can be preempted, only if decimals is not between 0 and 19, or
// if f is not a number between -2^63 and 2^63.
//
//go:nosplit
func AppendFloat(dst []byte, f float64, decimals int) []byte {
	size := math.Abs(f)
	if !(size < 1<<63) || decimals < 0 || decimals > maxDecimals {
		return appendAnyFloat(dst, f, decimals)
	}
	if math.Signbit(f) {
		dst = append(dst, '-')
	}
	whole, unit := uint64(size), powerOfTen(decimals)
	fraction, half := scale(size-float64(whole), unit)
	last := fraction
	if decimals == 0 {
		last = whole
	}
	if half > 0 || half == 0 && last%2 == 1 { // a tie goes to the even digit
		if fraction++; fraction == unit {
			whole, fraction = whole+1, 0
		}
	}
	if dst = appendDigits(dst, whole, 1); decimals == 0 {
		return dst
	}
	return appendDigits(append(dst, '.'), fraction, decimals)
}

//go:noinline
func appendAnyFloat(dst []byte, f float64, decimals int) []byte {
	return strconv.AppendFloat(dst, f, 'f', decimals, 64)
}

// scale multiplies a fraction below 1 by unit, exactly. It returns the whole part, and
// -1, 0 or 1 as the rest is less than, equal to or more than a half.
//
//go:nosplit
func scale(fraction float64, unit uint64) (whole uint64, half int) {
	const mantissaBits, exponentBias = 52, 1023
	raw := math.Float64bits(fraction)
	mantissa := raw&(1<<mantissaBits-1) | 1<<mantissaBits
	// fraction is mantissa / 2^shift, and shift is at least 53.
	shift := exponentBias + mantissaBits - uint(raw>>mantissaBits)
	if shift >= 128 { // the product has at most 117 bits; zero comes here too
		return 0, -1
	}
	high, low := bits.Mul64(mantissa, unit)
	var rest, lower uint64 // the bits after the point, from the top
	if shift < 64 {
		whole, rest = high<<(64-shift)|low>>shift, low<<(64-shift)
	} else {
		shift -= 64
		whole, rest, lower = high>>shift, high<<(64-shift)|low>>shift, low<<(64-shift)
	}
	switch {
	case rest < 1<<63:
		return whole, -1
	case rest == 1<<63 && lower == 0:
		return whole, 0
	}
	return whole, 1
}

//go:nosplit
func powerOfTen(n int) uint64 {
	power := uint64(1)
	for range n {
		power *= 10
	}
	return power
}

// appendDigits pads n with zeros to at least width digits.
//
//go:nosplit
func appendDigits(dst []byte, n uint64, width int) []byte {
	const pairs = "00010203040506070809101112131415161718192021222324252627282930313233343536373839404142434445464748495051525354555657585960616263646566676869707172737475767778798081828384858687888990919293949596979899"
	var digits [maxDecimals + 1]byte
	at := len(digits)
	for ; n >= 10; n /= 100 {
		at -= 2
		pair := n % 100 * 2
		digits[at], digits[at+1] = pairs[pair], pairs[pair+1]
	}
	for ; n > 0 || len(digits)-at < width; n = 0 {
		at--
		digits[at] = '0' + byte(n)
	}
	return append(dst, digits[at:]...)
}
