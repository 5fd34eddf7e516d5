package manual

import (
	"regexp"
	"strings"
)

// special matches a quoted command, a flag, a variable, a value in braces, or a mark that Markdown would act on.
var special = regexp.MustCompile(`'tenure [^']+'|--[a-z][a-z0-9-]+|\$?[A-Z]+_[A-Z_*]+|\{+[^}]+\}+|[*_~]`)

// Markdown formats text that was written for a terminal or an editor. An indented paragraph becomes a code block.
func Markdown(text string) string {
	paragraphs := strings.Split(text, "\n\n")
	for i, paragraph := range paragraphs {
		if strings.HasPrefix(paragraph, "  ") {
			paragraphs[i] = "  " + strings.ReplaceAll(paragraph, "\n", "\n  ")
			continue
		}
		paragraphs[i] = special.ReplaceAllStringFunc(strings.ReplaceAll(paragraph, "\n", " "), func(found string) string {
			if len(found) == 1 {
				return `\` + found
			}
			return "`" + strings.Trim(found, "'") + "`"
		})
	}
	return strings.Join(paragraphs, "\n\n")
}
