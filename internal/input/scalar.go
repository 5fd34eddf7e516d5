package input

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Scalar hands the text of a single value to parse, without the spaces around it.
// It records a fault if parse fails, or if n is a list or a mapping.
func (r *Reader) Scalar(n *yaml.Node, at *Path, parse func(text string) error) {
	if n.Kind != yaml.ScalarNode {
		r.Fail(n, at, `must be a single value, not a list or a mapping; put text that has brackets, braces or ": " in quotes`)
	} else if err := parse(strings.TrimSpace(n.Value)); err != nil {
		r.Fail(n, at, "%v", err)
	}
}

// setScalar lets the field decide the type, not the look of the text: 1.10 is a
// build id, and "2" is a number of replicas.
func setScalar(field reflect.Value, typed, trimmed string) error {
	switch {
	case field.Kind() == reflect.String:
		field.SetString(typed)
		return nil
	case field.Kind() == reflect.Bool:
		value, err := parseBool(trimmed)
		field.SetBool(value)
		return err
	case field.CanInt():
		value, err := parseInteger(trimmed, field.Type().Bits())
		field.SetInt(value)
		return err
	case field.CanFloat():
		value, err := parseNumber(trimmed)
		field.SetFloat(value)
		return err
	}
	return fmt.Errorf("has the Go type %s, which Tenure cannot read; give the field another", field.Type())
}

func parseBool(text string) (bool, error) {
	if tag, value := AsBool(text); tag != "" {
		return value == "true", nil
	}
	return false, fmt.Errorf("%s is neither true nor false; write one of them", Quote(text))
}

func parseInteger(text string, bits int) (int64, error) {
	// Tools that have only floating point write 2 as 2.0.
	if whole, fraction, _ := strings.Cut(text, "."); strings.Trim(fraction, "0") == "" {
		number, err := strconv.ParseInt(whole, 10, bits)
		if err == nil {
			return number, nil
		}
		if errors.Is(err, strconv.ErrRange) {
			return 0, fmt.Errorf("%s is out of range; write a smaller number", Quote(text))
		}
	}
	return 0, fmt.Errorf("%s is not a whole number; write digits only, as in 2", Quote(text))
}

// decimal leaves out the NaN, infinities and hexadecimal that strconv accepts.
var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

func parseNumber(text string) (float64, error) {
	digits, isPercent := strings.CutSuffix(text, "%")
	digits = strings.TrimSpace(digits)
	number, err := strconv.ParseFloat(digits, 64)
	if isPercent {
		number /= 100
	}
	if err != nil || !decimal.MatchString(digits) {
		return 0, fmt.Errorf("%s is not a number; write it with no unit, as in 10 or 0.05", Quote(text))
	}
	return number, nil
}

// ParsePercent reads a percentage, with or without its sign.
func ParsePercent(text string) (float32, error) {
	number := strings.TrimSpace(strings.TrimSuffix(text, "%"))
	percent, err := strconv.ParseFloat(number, 32)
	if err != nil || !decimal.MatchString(number) {
		return 0, fmt.Errorf("%s is not a percentage; write a number from 0 to 100, as in 10 or 2.5", Quote(text))
	}
	return float32(percent), nil
}
