package discovery

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// maxDepth is of lists and objects within each other. The deepest annotation that we read has 5.
const maxDepth = 16

// DecodeJSON reads an annotation of up to maxLength bytes. want describes a good one.
func DecodeJSON(text string, maxLength int, v any, want string) error {
	if len(text) > maxLength {
		return fmt.Errorf("it is longer than %d bytes", maxLength)
	}
	if tooDeep(text) {
		return fmt.Errorf("it is nested more than %d deep", maxDepth)
	}
	err := json.Unmarshal([]byte(text), v)
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		return fmt.Errorf("%w, at byte %d: want %s", err, syntax.Offset, want)
	} else if err != nil {
		return errors.New("want " + want)
	}
	return nil
}

func tooDeep(text string) bool {
	tokens := json.NewDecoder(strings.NewReader(text))
	tokens.UseNumber() // or one that is out of range would end the scan
	for depth := 0; depth <= maxDepth; {
		switch token, err := tokens.Token(); {
		case err != nil:
			return false
		case token == json.Delim('['), token == json.Delim('{'):
			depth++
		case token == json.Delim(']'), token == json.Delim('}'):
			depth--
		}
	}
	return true
}
