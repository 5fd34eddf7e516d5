package plan

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/plan/wire"
)

// fill sets every field below the value to something that is not zero.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(noon))
			return
		}
		for i := range v.NumField() {
			fill(v.Field(i))
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key)
		fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

// A stored field that a machine's Load or Store forgot would be wiped by the next turn.
func TestMachinesKeepEveryStoredField(t *testing.T) {
	var s wire.State
	fill(reflect.ValueOf(&s).Elem())
	for _, stage := range []wire.RolloutStage{wire.RolloutRolling, wire.RolloutBaking, wire.RolloutComparing, wire.RolloutReady, wire.RolloutWithdrawing, wire.RolloutFailed} {
		s.Rollout.Stage = stage
		require.Equal(t, &s, begin(&s, testEnv, wire.Input{Now: noon}).store())
	}
}
