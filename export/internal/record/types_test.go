package record

import (
	"slices"
	"testing"
)

func TestMakeUniqueNames_SkipsExistingSuffixes(t *testing.T) {
	noticeCount := 0
	columns := []Column{{Name: "id"}, {Name: "id"}, {Name: "id_2"}, {Name: "id"}}
	actual := MakeUniqueNames(columns, func(string) { noticeCount++ })
	if expected := []string{"id", "id_3", "id_2", "id_4"}; !slices.Equal(actual, expected) || noticeCount != 2 {
		t.Errorf("names = %q with %d notices, expected %q with 2", actual, noticeCount, expected)
	}
}
