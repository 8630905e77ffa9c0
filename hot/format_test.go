package hot_test

import (
	"math"
	"math/big"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/hot"
	"github.com/ringtoll/ringtoll/internal/testenv/pkgtest"
)

func TestFormattingMatchesTheStandardLibrary(t *testing.T) {
	floats := rapid.OneOf(
		rapid.Float64(), rapid.Float64Range(-1000, 1000), rapid.Map(rapid.Uint64(), math.Float64frombits),
		rapid.Map(rapid.Int32(), func(n int32) float64 { return float64(n) / 64 }), // ties
		rapid.SampledFrom([]float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1), 0.5, 1.5, 9.9999999999, 1 << 63, 1<<63 - 1024, 0x1p-12, 0x1p-64}),
	)
	pkgtest.Property(t, 5000, func(t *rapid.T) {
		n, f, decimals := rapid.Int64().Draw(t, "n"), floats.Draw(t, "f"), rapid.IntRange(-1, 20).Draw(t, "decimals")
		kept := min(max(decimals, 0), 19)
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(kept)), nil)
		for _, c := range [][2]string{
			{string(hot.AppendInt([]byte("x"), n)), strconv.FormatInt(n, 10)},
			{string(hot.AppendUint([]byte("x"), uint64(n))), strconv.FormatUint(uint64(n), 10)},
			{string(hot.AppendFixed([]byte("x"), n, decimals)), new(big.Rat).SetFrac(big.NewInt(n), unit).FloatString(kept)},
			{string(hot.AppendFloat([]byte("x"), f, decimals)), strconv.FormatFloat(f, 'f', decimals, 64)},
		} {
			if c[0] != "x"+c[1] {
				t.Fatalf("got %s, want x%s", c[0], c[1])
			}
		}
	})
}
